//! Reads the calls that set a file's times, which Landlock does not govern.

use std::io;
use std::path::PathBuf;

use libc::c_long;
use rustix::fs::{Timespec, Timestamps, UTIME_NOW};

use super::caller::Syscall;

#[rustfmt::skip]
pub(super) const CALLS: &[c_long] = &[
    libc::SYS_utimensat,
    #[cfg(target_arch = "x86_64")] libc::SYS_futimesat,
    #[cfg(target_arch = "x86_64")] libc::SYS_utime,
    #[cfg(target_arch = "x86_64")] libc::SYS_utimes,
];

pub(super) struct NewTimes {
    pub path: PathBuf,
    pub follows: bool,
    pub times: Timestamps,
}

pub(super) fn read(call: &Syscall) -> io::Result<NewTimes> {
    let [a, b, c, flags, ..] = call.arguments;
    // The last number is how many nanoseconds the second half of each time counts, if it has one.
    let (from, path, times, flags, unit) = match call.number {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utime => (libc::AT_FDCWD as u64, a, b, 0, None),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utimes => (libc::AT_FDCWD as u64, a, b, 0, Some(1000)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_futimesat => (a, b, c, 0, Some(1000)),
        _ => (a, b, c, flags as i32, Some(1)),
    };
    let word = |index: u64| call.word(times.wrapping_add(index * 8));
    let time = |index: u64| {
        io::Result::Ok(match unit {
            _ if times == 0 => Timespec { tv_sec: 0, tv_nsec: UTIME_NOW },
            None => Timespec { tv_sec: word(index)?, tv_nsec: 0 },
            Some(unit) => {
                let tv_nsec = word(2 * index + 1)?.saturating_mul(unit);
                Timespec { tv_sec: word(2 * index)?, tv_nsec }
            }
        })
    };
    Ok(NewTimes {
        path: if path == 0 { call.descriptor(from) } else { call.path(from, path)? },
        follows: path == 0 || flags & libc::AT_SYMLINK_NOFOLLOW == 0,
        times: Timestamps { last_access: time(0)?, last_modification: time(1)? },
    })
}
