//! What is known of a process, on any system.

use std::time::Duration;

/// One process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ProcessInfo {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    pub threads: u64,
    /// Its own, and that of the children that it has reaped.
    pub cpu: Duration,
    pub resident_bytes: u64,
}
