//! A `/dev/shm` of the job's own. POSIX semaphores live there, and with them Python's
//! `multiprocessing`, but the system's holds other programs' memory and stays closed.

use std::ffi::{CStr, CString, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::ptr::null;

use rustix::fs::{Mode, OFlags};
use rustix::process::{getegid, geteuid};

use crate::Program;
use crate::confine::Grants;

const PLACE: &CStr = c"/dev/shm";

/// Shows `command` its private folder at `/dev/shm`, if the system lets this user have a mount
/// namespace. Without one the job is only confined more tightly.
pub(super) fn provide(command: &mut Command, grants: &Grants) {
    let Some(overlay) = Overlay::plan(grants) else { return };
    // A process cannot leave a namespace that then proves useless, so another one tries first.
    let mut trial = Program {
        command: "/bin/sh".into(),
        args: vec!["-c".into(), ":".into()],
        env: Default::default(),
        dir: None,
    }
    .to_command();
    overlay.clone().attach(&mut trial);
    if trial.status().is_ok_and(|status| status.success()) {
        overlay.attach(command);
    }
}

#[derive(Clone)]
struct Overlay {
    folder: CString,
    /// What an ordinary user writes to stay themselves in the user namespace that a mount needs.
    /// Root takes none, since it would lose the use of other users' files there.
    identity: Vec<(&'static CStr, String)>,
}

impl Overlay {
    fn plan(grants: &Grants) -> Option<Self> {
        let place = Path::new(OsStr::from_bytes(PLACE.to_bytes())).canonicalize().ok()?;
        // The overlay would hide what the job was given.
        let mut given = grants.read.iter().chain(&grants.write).chain(&grants.protection.roots);
        if given.any(|path| path.starts_with(&place)) {
            return None;
        }
        let same = |id: u32| format!("{id} {id} 1");
        let identity = if geteuid().is_root() {
            Vec::new()
        } else {
            vec![
                (c"/proc/self/setgroups", "deny".into()),
                (c"/proc/self/uid_map", same(geteuid().as_raw())),
                (c"/proc/self/gid_map", same(getegid().as_raw())),
            ]
        };
        let folder = CString::new(grants.temp.as_ref()?.as_os_str().as_bytes()).ok()?;
        Some(Self { folder, identity })
    }

    #[expect(unsafe_code, reason = "the namespace must be the child's and not its supervisor's")]
    fn attach(self, command: &mut Command) {
        // SAFETY: `enter` only makes system calls, so it is safe between `fork` and `exec`.
        unsafe { command.pre_exec(move || self.enter()) };
    }

    #[expect(unsafe_code, reason = "`unshare` has no safe wrapper")]
    fn enter(&self) -> io::Result<()> {
        let user = if self.identity.is_empty() { 0 } else { libc::CLONE_NEWUSER };
        // SAFETY: neither flag parts this thread from descriptors or memory that it shares.
        checked(unsafe { libc::unshare(libc::CLONE_NEWNS | user) })?;
        for (file, text) in &self.identity {
            let file = rustix::fs::open(*file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
            rustix::io::write(file, text.as_bytes())?;
        }
        // Otherwise the next mount would spread to the rest of the system.
        mount(c"none", c"/", libc::MS_REC | libc::MS_SLAVE)?;
        mount(&self.folder, PLACE, libc::MS_BIND)
    }
}

#[expect(unsafe_code, reason = "one call is not worth another dependency")]
fn mount(source: &CStr, target: &CStr, flags: libc::c_ulong) -> io::Result<()> {
    // SAFETY: both strings end in a zero, and these flags use neither a type nor data.
    checked(unsafe { libc::mount(source.as_ptr(), target.as_ptr(), null(), flags, null()) })
}

fn checked(status: libc::c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
