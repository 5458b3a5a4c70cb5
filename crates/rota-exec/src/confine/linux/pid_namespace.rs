//! A process namespace of the job's own, in which it can neither see nor signal other processes.
//!
//! The supervisor's child stays outside, and ends as the job's first process does. Its child is the
//! namespace's init, which starts that process and stays until no other is left. All of this runs
//! between `fork` and `exec`, where nothing may be allocated.
#![expect(unsafe_code, reason = "`fork` and signal masks have no safe wrappers")]

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::null_mut;

use libc::{c_int, pid_t};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Resource, Rlimit, setrlimit};

/// Init's report: how the first process ended, and 1 if others are left.
type Report = [c_int; 2];

/// Returns only in the job's first process, or with an error.
pub(super) fn enter() -> io::Result<()> {
    let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
    // The two helpers must outlast the signal that asks the job to stop.
    block_signals(true);
    // SAFETY: the flag affects only children that are yet to be made.
    checked(unsafe { libc::unshare(libc::CLONE_NEWPID) })?;
    // SAFETY: this process has one thread.
    if let init @ 1.. = checked(unsafe { libc::fork() })? {
        stand_in(init, &reader);
    }
    // SAFETY: so has this one.
    if let first @ 1.. = checked(unsafe { libc::fork() })? {
        be_init(first, &writer);
    }
    block_signals(false);
    Ok(())
}

fn stand_in(init: pid_t, reader: &OwnedFd) -> ! {
    keep_only(reader);
    // If init dies without a report, the kernel has killed the whole job.
    let mut report: Report = [libc::SIGKILL, 0];
    // SAFETY: the call writes at most the size of `report`.
    unsafe { libc::read(0, report.as_mut_ptr().cast(), size_of::<Report>()) };
    let [status, has_others] = report;
    // SAFETY: these calls take no pointer but a null one.
    unsafe {
        if has_others == 0 {
            libc::waitpid(init, null_mut(), 0);
        }
        if libc::WIFSIGNALED(status) {
            _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
            libc::signal(libc::WTERMSIG(status), libc::SIG_DFL);
            libc::kill(libc::getpid(), libc::WTERMSIG(status));
            block_signals(false);
        }
        libc::_exit(libc::WEXITSTATUS(status))
    }
}

/// It keeps its capabilities, which closes its files in `/proc` to the job.
fn be_init(first: pid_t, writer: &OwnedFd) -> ! {
    keep_only(writer);
    let mut status = 0;
    // SAFETY: each pointer is null or to a live value of the right size.
    unsafe {
        while ![first, -1].contains(&libc::waitpid(-1, &raw mut status, 0)) {}
        let has_others = libc::waitpid(-1, null_mut(), libc::WNOHANG) >= 0;
        let report: Report = [status, has_others.into()];
        libc::write(0, report.as_ptr().cast(), size_of::<Report>());
        while libc::waitpid(-1, null_mut(), 0) > 0 {}
        libc::_exit(0)
    }
}

/// Makes `pipe` descriptor 0 and closes the rest, whose other ends wait for them to close.
fn keep_only(pipe: &OwnedFd) {
    // SAFETY: the callers never return, so nothing uses or drops the closed descriptors.
    unsafe {
        libc::dup2(pipe.as_raw_fd(), 0);
        libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0);
    }
}

fn block_signals(blocks: bool) {
    let mut all = MaybeUninit::uninit();
    let how = if blocks { libc::SIG_BLOCK } else { libc::SIG_UNBLOCK };
    // SAFETY: the first call fills the set that the second reads.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::sigprocmask(how, all.as_ptr(), null_mut());
    }
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
