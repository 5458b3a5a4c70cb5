//! `chmod` on a job's behalf. The file is opened first and then both checked and changed through
//! that descriptor, so nothing that the job swaps in can redirect the change.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::broker::Call;

/// Every bit but set-user-id.
const ALLOWED_BITS: u32 = 0o3777;

pub(super) fn change(call: &Call, writable: &[PathBuf]) -> io::Result<()> {
    let caller = PathBuf::from(format!("/proc/{}", call.thread));
    let [first, second, third, ..] = call.arguments;
    let (path, mode) = match call.number {
        libc::SYS_fchmod => (descriptor(&caller, first as i32), second),
        libc::SYS_fchmodat => (named(&caller, first as i32, second)?, third),
        _ => (named(&caller, libc::AT_FDCWD, first)?, second),
    };
    let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
    let place = fs::read_link(&handle)?;
    if !writable.iter().any(|folder| place.starts_with(folder)) {
        return Err(Errno::ACCESS.into());
    }
    fs::set_permissions(handle, Permissions::from_mode(mode as u32 & ALLOWED_BITS))
}

fn descriptor(caller: &Path, number: i32) -> PathBuf {
    caller.join(if number == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{number}") })
}

/// The path at `address` in the caller's memory, as the supervisor must spell it.
fn named(caller: &Path, folder: i32, address: u64) -> io::Result<PathBuf> {
    let mut bytes = [0; libc::PATH_MAX as usize];
    let length = File::open(caller.join("mem"))?.read_at(&mut bytes, address)?;
    let text = CStr::from_bytes_until_nul(&bytes[..length]).map_err(|_| Errno::NAMETOOLONG)?;
    if text.is_empty() {
        return Err(Errno::NOENT.into());
    }
    let path = Path::new(OsStr::from_bytes(text.to_bytes()));
    // The C library names a descriptor this way to change a mode without following a link.
    Ok(match path.strip_prefix("/proc/self") {
        Ok(own) => caller.join(own),
        Err(_) => descriptor(caller, folder).join(path),
    })
}
