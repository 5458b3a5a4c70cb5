//! A mount namespace of a child's own, where the system lets this user have one.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};
use rustix::process::{chdir, getegid, geteuid};

use super::caller::open_exactly;
use super::private_network;
use crate::Program;
use crate::shortage::if_present;

/// One change to the child's view of the system. It is made between `fork` and `exec`, where
/// nothing may be allocated.
#[derive(Clone)]
pub(super) enum Step {
    /// Puts an empty folder over this one. Relative paths then start from the covered folder.
    Cover(CString),
    MakeFolder(CString, Mode),
    MakeFile(CString, Vec<u8>),
    Bind {
        from: CString,
        to: CString,
    },
    /// As `Bind`, but follows no link, and gives every mount below it these `MOUNT_ATTR_*` flags.
    Show {
        from: CString,
        to: CString,
        attributes: u64,
    },
    MakeLink {
        path: CString,
        target: CString,
    },
    MakeReadOnly(CString),
    ChangeFolder(CString),
    /// Enters a network that has only a loopback interface.
    LeaveNetwork,
    /// Hands the supervisor a socket that listens on this loopback port.
    Listen {
        port: u16,
        supervisor: Arc<UnixStream>,
    },
}

/// Has `command` take `steps` in a new namespace. Does nothing if the system allows none.
pub(super) fn enter_if_allowed(command: &mut Command, steps: Vec<Step>) -> io::Result<()> {
    // The jobs that share a supervisor all take the same kind of step, so one trial serves them all.
    static IS_ALLOWED: AtomicBool = AtomicBool::new(false);
    if IS_ALLOWED.load(Ordering::Relaxed) || passes_trial(&steps)? {
        IS_ALLOWED.store(true, Ordering::Relaxed);
        attach(command, steps);
    }
    Ok(())
}

/// A process cannot leave a namespace that then proves useless, so another one tries first.
fn passes_trial(steps: &[Step]) -> io::Result<bool> {
    let args = vec!["-c".into(), ":".into()];
    let mut trial = Program { command: "/bin/sh".into(), args, ..Program::default() }.to_command();
    attach(&mut trial, steps.iter().take(1).cloned().collect());
    Ok(if_present(trial.status())?.is_some_and(|status| status.success()))
}

/// Root takes no user namespace, since it would lose the use of other users' files there.
pub(super) fn needs_user_namespace() -> bool {
    !geteuid().is_root()
}

pub(super) fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

#[expect(unsafe_code, reason = "the namespace must be the child's and not its supervisor's")]
pub(super) fn attach(command: &mut Command, steps: Vec<Step>) {
    // An ordinary user writes these to stay themselves in the user namespace that a mount needs.
    let same = |id: u32| format!("{id} {id} 1");
    let mut identity = Vec::new();
    if needs_user_namespace() {
        identity = vec![
            (c"/proc/self/setgroups", "deny".into()),
            (c"/proc/self/uid_map", same(geteuid().as_raw())),
            (c"/proc/self/gid_map", same(getegid().as_raw())),
        ];
    }
    // SAFETY: `enter` only makes system calls, so it is safe between `fork` and `exec`.
    unsafe { command.pre_exec(move || enter(&identity, &steps)) };
}

#[expect(unsafe_code, reason = "`unshare` has no safe wrapper")]
fn enter(identity: &[(&CStr, String)], steps: &[Step]) -> io::Result<()> {
    let user = if identity.is_empty() { 0 } else { libc::CLONE_NEWUSER };
    // SAFETY: neither flag parts this thread from descriptors or memory that it shares.
    if unsafe { libc::unshare(libc::CLONE_NEWNS | user) } != 0 {
        return Err(io::Error::last_os_error());
    }
    for (file, text) in identity {
        write(file, OFlags::empty(), text.as_bytes())?;
    }
    // Otherwise the next mount would spread to the rest of the system.
    mount::mount_change(c"/", MountPropagationFlags::REC | MountPropagationFlags::DOWNSTREAM)?;
    steps.iter().try_for_each(take)
}

fn take(step: &Step) -> io::Result<()> {
    let taken = match step {
        Step::LeaveNetwork => return private_network::leave_network(),
        Step::Listen { port, supervisor } => return private_network::listen(*port, supervisor),
        Step::Cover(folder) => {
            chdir(&**folder)?;
            mount::mount(c"tmpfs", &**folder, c"tmpfs", MountFlags::empty(), c"mode=700")
        }
        Step::MakeFolder(path, mode) => rustix::fs::mkdir(&**path, *mode),
        Step::MakeFile(path, bytes) => write(path, OFlags::CREATE | OFlags::EXCL, bytes),
        Step::Bind { from, to } => mount::mount_bind_recursive(&**from, &**to),
        Step::Show { from, to, attributes } => show(from, to, *attributes),
        Step::MakeLink { path, target } => rustix::fs::symlink(&**target, &**path),
        Step::MakeReadOnly(folder) => {
            mount::mount_remount(&**folder, MountFlags::BIND | MountFlags::RDONLY, c"")
        }
        Step::ChangeFolder(folder) => chdir(&**folder),
    };
    Ok(taken?)
}

#[expect(unsafe_code, reason = "`mount_setattr` has no safe wrapper")]
fn show(from: &CStr, to: &CStr, attributes: u64) -> rustix::io::Result<()> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = mount::open_tree(open_exactly(from, OFlags::PATH)?, c"", flags)?;
    // Unless it is private, what the system mounts there later would appear without the flags.
    let propagation = MountPropagationFlags::PRIVATE.bits().into();
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation, userns_fd: 0 };
    let (call, whole) = (libc::SYS_mount_setattr, libc::AT_EMPTY_PATH | libc::AT_RECURSIVE);
    let (fd, size) = (tree.as_raw_fd(), size_of_val(&change));
    // SAFETY: the call reads an empty path and `size` bytes of `change`.
    if unsafe { libc::syscall(call, fd, c"".as_ptr(), whole, &raw const change, size) } != 0 {
        return Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO));
    }
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    mount::move_mount(tree, c"", open_exactly(to, OFlags::PATH)?, c"", flags)
}

pub(super) fn write(path: &CStr, flags: OFlags, bytes: &[u8]) -> rustix::io::Result<()> {
    let flags = flags | OFlags::WRONLY | OFlags::CLOEXEC;
    rustix::io::write(rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR)?, bytes).map(drop)
}
