//! What this system lacks of the features that the sandbox prefers.

use landlock::{ABI, Access, AccessFs, RulesetAttr, Scope};
use rustix::io::Errno;
use rustix::thread::{SecureComputingMode, secure_computing_mode, set_no_new_privs};

use super::bpf::Filter;
use super::ruleset::required;

#[derive(Clone, Copy)]
pub(super) struct MissingFeatures {
    pub landlock: bool,
    /// Landlock's leave to move a file between folders, before Linux 5.19.
    pub moving: bool,
    /// Its control of truncation, before Linux 6.2.
    pub truncation: bool,
    /// Its control of signals, before Linux 6.12.
    pub signals: bool,
    pub broker: Option<NoBroker>,
}

#[derive(Clone, Copy)]
pub(super) enum NoBroker {
    /// A process can have only one seccomp listener, and this one has inherited another's.
    ListenerTaken,
    /// The broker reads paths from a job's memory, which Yama's strictest modes forbid.
    MemoryClosed,
}

impl MissingFeatures {
    pub fn of_this_kernel() -> Self {
        let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
        Self {
            landlock: required().handle_access(AccessFs::from_all(ABI::V1)).is_err(),
            moving: required().handle_access(AccessFs::Refer).is_err(),
            truncation: required().handle_access(AccessFs::Truncate).is_err(),
            signals: required().scope(Scope::Signal).is_err(),
            broker: match scope.as_deref().map(str::trim) {
                Ok("2" | "3") => Some(NoBroker::MemoryClosed),
                _ => is_listener_taken().then_some(NoBroker::ListenerTaken),
            },
        }
    }

    /// Landlock alone cannot guard modes, times or `/proc`, so it is used only with the broker.
    pub fn needs_namespaces(self) -> bool {
        self.landlock || self.broker.is_some()
    }
}

/// Tries on a thread that then ends. A wrong "no" only makes the job's own filter fail.
fn is_listener_taken() -> bool {
    if secure_computing_mode() == Ok(SecureComputingMode::Disabled) {
        return false;
    }
    let is_busy = || {
        _ = set_no_new_privs(true);
        let error = Filter::new().and_then(|filter| filter.install().err());
        error.as_ref().and_then(Errno::from_io_error) == Some(Errno::BUSY)
    };
    std::thread::Builder::new().spawn(is_busy).is_ok_and(|it| matches!(it.join(), Ok(true)))
}
