//! Tells a shortage on the machine, which may pass, from a fault that will recur.

use std::fmt::Display;
use std::io;

use rota_core::ports::StartFault;

pub(crate) fn is_shortage(error: &io::Error) -> bool {
    use libc::{EAGAIN, EDQUOT, EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOSPC, ETOOMANYREFS};
    matches!(
        error.raw_os_error(),
        Some(EAGAIN | EDQUOT | EMFILE | ENFILE | ENOBUFS | ENOMEM | ENOSPC | ETOOMANYREFS)
    )
}

/// `message` is for a fault that is no shortage, whose advice would mislead if it were one.
pub(crate) fn start_fault(error: &io::Error, message: impl Into<String>) -> StartFault {
    if is_shortage(error) {
        StartFault::Shortage(format!("the machine is short of a resource: {error}"))
    } else {
        StartFault::Refused(message.into())
    }
}

/// Makes the fault for an `action` that failed, such as "open the workspace".
pub(crate) fn cannot(action: impl Display) -> impl Fn(io::Error) -> StartFault {
    move |error| start_fault(&error, format!("cannot {action}: {error}"))
}

/// What cannot be read counts as absent, but a shortage must not pass for that.
pub(crate) fn if_present<T>(read: io::Result<T>) -> io::Result<Option<T>> {
    match read {
        Err(error) if is_shortage(&error) => Err(error),
        read => Ok(read.ok()),
    }
}
