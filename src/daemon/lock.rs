//! One daemon to a home.
//!
//! This is a POSIX record lock, because the kernel names its holder and lets others ask without
//! taking it. Closing any descriptor of the file drops it, so the daemon never calls [`holder`].

use std::fs::File;

use rota_api::{Code, Error, Result};
use rota_config::home::{self, Home, cannot};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{FlockType, Pid, fcntl_getlk};

pub struct Holder {
    /// `None` for a process that this one cannot see, as in another container.
    pub pid: Option<Pid>,
}

/// Takes the home for the rest of this process's life, since until then it may still write.
pub fn take(home: &Home) -> Result<()> {
    hold(home).map(std::mem::forget)
}

/// Keeps any daemon out of the home until the file is closed.
pub fn hold(home: &Home) -> Result<File> {
    let path = home.daemon_lock();
    let file = home::private().open(&path).map_err(cannot("open", &path))?;
    match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
        Ok(()) => Ok(file),
        Err(Errno::AGAIN | Errno::ACCESS) => {
            let pid = holder_of(&file).and_then(|holder| holder.pid);
            let who = pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
            let message = format!(
                "another daemon{who} holds {}; end it with `rota stop`, or set another ROTA_HOME",
                home.dir().display()
            );
            Err(Error::new(Code::Unavailable, message))
        }
        Err(error) => Err(cannot("lock", &path)(error.into())),
    }
}

/// The daemon of this home, whether it is starting, ready or stopping.
pub fn holder(home: &Home) -> Option<Holder> {
    holder_of(&File::open(home.daemon_lock()).ok()?)
}

fn holder_of(file: &File) -> Option<Holder> {
    let held = fcntl_getlk(file, &FlockType::WriteLock.into()).ok()??;
    Some(Holder { pid: held.pid })
}
