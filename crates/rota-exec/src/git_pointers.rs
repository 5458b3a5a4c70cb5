//! Follows the files by which a checkout points to its repository.

use std::fs;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// The folder with the settings and hooks of the repository that is checked out at `top`. It is
/// only protected and never granted, so a pointer need not point back.
pub(crate) fn settings_folder(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    let own =
        if dot_git.is_dir() { dot_git.canonicalize().ok()? } else { follow(&dot_git, "gitdir: ")? };
    Some(follow(&own.join("commondir"), "").unwrap_or(own))
}

/// The real path that a file names after `prefix`. The file may be anything, even a FIFO.
pub(crate) fn follow(file: &Path, prefix: &str) -> Option<PathBuf> {
    let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW;
    let opened = fs::File::options().read(true).custom_flags(flags).open(file).ok()?;
    let mut text = String::new();
    opened.take(libc::PATH_MAX as u64).read_to_string(&mut text).ok()?;
    file.parent()?.join(text.strip_prefix(prefix)?.trim_end_matches('\n')).canonicalize().ok()
}
