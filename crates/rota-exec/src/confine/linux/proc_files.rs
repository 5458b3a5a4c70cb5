//! The files in `/proc`, opened on a job's behalf.
//!
//! Other processes' command lines often hold secrets. Landlock can open `/proc` only as a whole,
//! and a job's own processes need theirs, so it stays closed and the broker hands out single files.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::process::{getpid, getppid};

use super::broker::Answer;
use super::caller::{self, Syscall};
use crate::processes::procfs::descends_from;

/// What `ps`, `top` and the tests for a container read of any process.
const PUBLIC: &[&str] = &[
    "cgroup",
    "comm",
    "limits",
    "loginuid",
    "mountinfo",
    "mounts",
    "oom_score",
    "oom_score_adj",
    "stat",
    "statm",
    "status",
];

pub(super) struct ProcFiles {
    device: u64,
    shows_command_lines: bool,
}

impl ProcFiles {
    pub fn new(shows_command_lines: bool) -> io::Result<Self> {
        Ok(Self { device: Path::new("/proc").metadata()?.dev(), shows_command_lines })
    }

    /// Answers an `openat` that only reads. `None` leaves it to the kernel.
    pub fn open(&self, call: &Syscall) -> Option<io::Result<Answer>> {
        let [from, address, flags, ..] = call.arguments;
        let path = call.path(from, address).ok()?;
        // Nearly every call ends here, so this test comes first and is cheap.
        path.metadata().ok().filter(|it| it.dev() == self.device && it.is_file())?;
        let place = as_callers(call, &path, caller::locate(&path).ok()?.1)?;
        let inner = place.strip_prefix("/proc").ok()?;
        // It is opened first, so that its process cannot be replaced after it has been judged.
        let file = caller::open_exactly(&place, OFlags::RDONLY);
        let file = if self.is_readable(inner) { file } else { Err(Errno::ACCESS) };
        let flags = OFlags::from_bits_retain(flags as u32);
        Some(file.map(|file| Answer::File { file, flags }).map_err(Into::into))
    }

    fn is_readable(&self, inner: &Path) -> bool {
        let process = inner.iter().next().and_then(|name| name.to_str()?.parse().ok());
        let Some(process) = process else { return true };
        let is = |name: &&str| inner.ends_with(name);
        // MCP servers and coding agents descend from the daemon, and get their secrets from it.
        let is_rotas = || getppid().is_none_or(|daemon| descends_from(process, daemon));
        PUBLIC.iter().any(is)
            || descends_from(process, getpid())
            || self.shows_command_lines && is(&"cmdline") && !is_rotas()
    }
}

/// A link such as `/etc/mtab` goes through `/proc/self`, which took the supervisor to its own files.
fn as_callers(call: &Syscall, asked: &Path, place: PathBuf) -> Option<PathBuf> {
    let supervisor = getpid().as_raw_pid().to_string();
    match place.strip_prefix(Path::new("/proc").join(&supervisor)) {
        Ok(rest) if !asked.iter().any(|name| name == supervisor.as_str()) => {
            Some(Path::new("/proc").join(call.status("Tgid").ok()?).join(rest))
        }
        _ => Some(place),
    }
}
