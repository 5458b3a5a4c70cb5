//! Seccomp rules, compiled to classic BPF. seccompiler cannot hand a call to a broker, or refuse
//! a range of call numbers.

use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use libc::{c_int, c_long, seccomp_data, sock_filter};

/// The kernel's `AUDIT_ARCH_*`. Both are little-endian, so an argument's low half comes first.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xC000_003E)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xC000_00B7)
} else {
    None
};

/// Calls from `fchmodat2` on appear not to exist, as on Linux 6.5, so a new kernel opens no new
/// way out. This also refuses x32, whose numbers are higher still.
const FIRST_UNKNOWN_CALL: u32 = 452;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Allow,
    Fail(c_int),
    /// Succeeds without doing anything.
    Ignore,
    AskBroker,
}

/// Holds if the argument's low 32 bits, under the mask, equal the value.
#[derive(Clone, Copy)]
pub(super) struct Condition {
    pub argument: usize,
    pub mask: c_int,
    pub value: c_int,
}

/// The first rule whose conditions all hold decides. A call that matches none is allowed.
pub(super) struct Filter(Vec<sock_filter>);

impl Filter {
    /// A filter without rules. `None` on a processor whose calls we do not know.
    pub fn new() -> Option<Self> {
        Some(Self(vec![
            load(offset_of!(seccomp_data, arch)),
            jump(libc::BPF_JEQ, ARCHITECTURE?, 1, 0),
            answer(Action::Fail(libc::ENOSYS)),
            load(offset_of!(seccomp_data, nr)),
            jump(libc::BPF_JGE, FIRST_UNKNOWN_CALL, 0, 1),
            answer(Action::Fail(libc::ENOSYS)),
            answer(Action::Allow),
        ]))
    }

    /// Adds a rule after the others, and before the last instruction, which allows.
    pub fn one(&mut self, call: c_long, when: &[Condition], action: Action) {
        // Built backwards, so that each test knows how far it is to the next rule.
        let mut block = vec![answer(action)];
        for &Condition { argument, mask, value } in when {
            block.extend([
                jump(libc::BPF_JEQ, value.cast_unsigned(), 0, block.len() as u8),
                statement(libc::BPF_ALU | libc::BPF_AND, mask.cast_unsigned()),
                load(offset_of!(seccomp_data, args) + argument * size_of::<u64>()),
            ]);
        }
        block.push(jump(libc::BPF_JEQ, call as u32, 0, block.len() as u8));
        block.push(load(offset_of!(seccomp_data, nr)));
        let last = self.0.len() - 1;
        self.0.splice(last..last, block.into_iter().rev());
    }

    pub fn each(&mut self, calls: &[c_long], action: Action) {
        calls.iter().for_each(|&call| self.one(call, &[], action));
    }

    /// Binds the calling thread. Returns the descriptor on which the broker receives calls.
    #[expect(unsafe_code, reason = "no safe wrapper installs a filter with a listener")]
    pub fn install(&self) -> io::Result<OwnedFd> {
        let listen = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // Since Linux 5.19 a call that the broker has taken up can be kept from being interrupted.
        let listener = (self.install_with(listen | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV))
            .or_else(|_| self.install_with(listen))?;
        // SAFETY: with `NEW_LISTENER` the result is a new descriptor that nothing else owns.
        Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })
    }

    /// Binds the calling thread. A call that is meant for the broker fails.
    pub fn install_without_listener(&self) -> io::Result<()> {
        self.install_with(0).map(drop)
    }

    #[expect(unsafe_code, reason = "no safe wrapper installs a filter with flags")]
    fn install_with(&self, flags: libc::c_ulong) -> io::Result<c_long> {
        let program =
            libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut() };
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        // SAFETY: `program` describes a live slice, which the kernel only copies.
        let result = unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
    }
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: usize) -> sock_filter {
    statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32)
}

/// Skips `jt` instructions if the comparison holds, and `jf` if not.
fn jump(comparison: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { jt, jf, ..statement(libc::BPF_JMP | comparison, k) }
}

fn answer(action: Action) -> sock_filter {
    let value = match action {
        Action::Allow => libc::SECCOMP_RET_ALLOW,
        Action::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno.cast_unsigned(),
        Action::Ignore => libc::SECCOMP_RET_ERRNO,
        Action::AskBroker => libc::SECCOMP_RET_USER_NOTIF,
    };
    statement(libc::BPF_RET, value)
}
