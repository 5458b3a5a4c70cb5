//! Answers the system calls that the filter hands to the supervisor.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use libc::{c_long, seccomp_notif, seccomp_notif_resp};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;

use super::{modes, syscalls};
use crate::supervise::procfs::{self, Stat};

pub(super) struct Broker {
    pub writable: Vec<PathBuf>,
}

/// A call that waits for its answer.
pub(super) struct Call {
    pub thread: u32,
    pub number: c_long,
    pub arguments: [u64; 6],
}

enum Answer {
    /// The broker made the call in the job's place.
    Done,
    /// The kernel makes it. Safe only if the decision read nothing from the job's memory, which
    /// the job can change in the meantime.
    Proceed,
}

impl Broker {
    /// Returns when the job has no process left.
    pub fn serve(&self, listener: &OwnedFd) -> io::Result<()> {
        loop {
            let mut ready = [PollFd::new(listener, PollFlags::IN)];
            rustix::io::retry_on_intr(|| rustix::event::poll(&mut ready, None))?;
            if !ready[0].revents().contains(PollFlags::IN) {
                return Ok(());
            }
            if let Some((id, call)) = receive(listener) {
                reply(listener, id, self.judge(&call));
            }
        }
    }

    fn judge(&self, call: &Call) -> io::Result<Answer> {
        if syscalls::SIGNAL.contains(&call.number) {
            may_signal(call.arguments[0] as i32).map(|()| Answer::Proceed)
        } else {
            modes::change(call, &self.writable).map(|()| Answer::Done)
        }
    }
}

/// `target` is as for `kill`: a process, the caller's group, everyone, or another group.
fn may_signal(target: i32) -> io::Result<()> {
    let process = match target {
        0 => return Ok(()),
        -1 => return Err(Errno::ACCESS.into()),
        1.. => Stat::read(target),
        // No group spans two sessions, so one member speaks for all.
        _ => procfs::processes()
            .filter_map(|(pid, _)| Stat::read(pid))
            .find(|stat| -stat.member.group == target),
    };
    let me = rustix::process::getpid().as_raw_pid();
    let first = process.ok_or(Errno::SRCH)?;
    let mut line = std::iter::successors(Some(first), |stat| Stat::read(stat.member.parent));
    if line.any(|stat| stat.member.parent == me) { Ok(()) } else { Err(Errno::ACCESS.into()) }
}

/// `None` if the caller was interrupted or has died.
#[expect(unsafe_code, reason = "no safe wrapper reads a seccomp listener")]
fn receive(listener: &OwnedFd) -> Option<(u64, Call)> {
    let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
    let mut notice = seccomp_notif { id: 0, pid: 0, flags: 0, data };
    let request = libc::SECCOMP_IOCTL_NOTIF_RECV;
    // SAFETY: the request writes one `seccomp_notif`, and `notice` is one.
    let status = unsafe { libc::ioctl(listener.as_raw_fd(), request, &raw mut notice) };
    let call =
        Call { thread: notice.pid, number: notice.data.nr.into(), arguments: notice.data.args };
    (status == 0).then_some((notice.id, call))
}

#[expect(unsafe_code, reason = "no safe wrapper writes to a seccomp listener")]
fn reply(listener: &OwnedFd, id: u64, answer: io::Result<Answer>) {
    let (error, flags) = match answer {
        Ok(Answer::Done) => (0, 0),
        Ok(Answer::Proceed) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        Err(error) => (-error.raw_os_error().unwrap_or(libc::EPERM), 0),
    };
    let mut response = seccomp_notif_resp { id, val: 0, error, flags };
    // SAFETY: the request reads one `seccomp_notif_resp`, and `response` is one. It fails only if
    // the caller no longer waits.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) };
}
