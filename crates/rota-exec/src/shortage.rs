//! Tells a shortage on the machine, which may pass, from a fault that will recur.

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
