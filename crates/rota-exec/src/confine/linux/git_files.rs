//! The files in a repository that the broker writes itself, or whose text it judges.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rota_core::access::protection::{Protection, SPARSE_SETTINGS, is_harmless_edit};
use rustix::fs::{self, Mode, OFlags};

use super::caller::{Entry, Syscall, create_new};

/// Bounds the broker's memory. Forgetting a repository only refuses more.
const MAX_REMEMBERED: usize = 32;

/// The settings that the job has edited, by their path.
#[derive(Default)]
pub(super) struct SettingsEdits(HashMap<PathBuf, Edited>);

struct Edited {
    /// The text that the job found.
    original: String,
    latest: String,
}

impl SettingsEdits {
    /// Whether `new` may replace `old`. The job's edits are also judged together, so it can change
    /// or remove a remote that it added itself.
    pub fn accept(
        &mut self,
        path: &Path,
        (old, new): (&str, &str),
        is_writable: impl Fn(&Path) -> bool,
    ) -> bool {
        let earlier = self.0.get(path).filter(|edited| edited.latest == old);
        let original = earlier.map_or(old, |edited| &edited.original).to_owned();
        let is_harmless = [old, &original].iter().any(|it| is_harmless_edit(it, new, &is_writable));
        if is_harmless {
            if self.0.len() >= MAX_REMEMBERED && !self.0.contains_key(path) {
                self.0.clear();
            }
            self.0.insert(path.into(), Edited { original, latest: new.into() });
        }
        is_harmless
    }
}

/// If `git clone` has just made `folder` as its `.git`, makes the clone a sparse checkout.
pub(super) fn prepare_clone(
    call: &Syscall,
    folder: &Entry,
    protection: &Protection,
) -> io::Result<()> {
    let Some(top) = folder.path.parent().filter(|_| folder.path.ends_with(".git")) else {
        return Ok(());
    };
    let command_line = std::fs::read(format!("/proc/{}/cmdline", call.thread))?;
    if !command_line.split(|byte| *byte == 0).any(|word| word == b"clone") {
        return Ok(());
    }
    let inside = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let git = fs::openat(&folder.folder, ".git", inside, Mode::empty())?;
    fs::mkdirat(&git, "info", Mode::from_raw_mode(0o777))?;
    let info = fs::openat(&git, "info", inside, Mode::empty())?;
    let mode = Mode::from_raw_mode(0o666);
    let patterns = protection.sparse_patterns(top);
    create_new(&info, "sparse-checkout", mode)?.write_all(patterns.as_bytes())?;
    create_new(&git, "config", mode)?.write_all(SPARSE_SETTINGS.as_bytes())
}
