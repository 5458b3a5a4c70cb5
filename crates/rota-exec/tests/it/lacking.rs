//! Systems that lack a feature, played by a seccomp filter that a test's processes inherit.
#![expect(unsafe_code, reason = "no safe wrapper installs a filter")]

use libc::{c_int, c_long, sock_filter};

/// As the kernel's Landlock documentation says of a kernel that was built without it.
pub fn landlock() {
    fail(libc::SYS_landlock_create_ruleset, libc::ENOSYS, 0);
}

/// WSL's init gives every process a filter with a listener (microsoft/WSL#9548), and keeps it open.
pub fn listener() {
    fail(libc::SYS_acct, libc::EPERM, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
}

/// As under Docker's default profile.
pub fn namespaces() {
    fail(libc::SYS_unshare, libc::EPERM, 0);
}

/// Binds the calling thread, and all that it starts.
fn fail(call: c_long, error: c_int, flags: libc::c_ulong) {
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, call as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | error.cast_unsigned()),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true).unwrap();
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: `program` describes a live slice, which the kernel only copies.
    assert!(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) } >= 0);
}
