//! What the system says of its processes: through `/proc` on Linux, and through `ps` elsewhere.

#[cfg(target_os = "linux")]
pub(crate) mod procfs;
#[cfg(any(test, not(target_os = "linux")))]
mod ps;

use std::collections::HashMap;
use std::time::Duration;

#[cfg(target_os = "linux")]
pub(crate) use procfs::{ProcessScanner, parent, proportional_memory};
#[cfg(not(target_os = "linux"))]
pub(crate) use ps::{ProcessScanner, parent, proportional_memory};

/// No real tree is this deep, and ids that are reused meanwhile could form a loop.
const MAX_DEPTH: usize = 1024;

pub(crate) struct ProcessInfo {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    pub threads: u64,
    /// Its own, and that of the children that it has reaped.
    pub cpu: Duration,
    pub resident_bytes: u64,
}

/// What a tree uses at one moment.
pub(crate) struct Usage {
    pub members: Vec<ProcessInfo>,
    /// The CPU time of processes that the supervisor itself has reaped.
    pub reaped_cpu: Duration,
}

/// A process's parent, then that one's, and so on. Empty if there is no such process.
pub fn ancestors(process: i32) -> impl Iterator<Item = i32> {
    std::iter::successors(parent(process), |process| parent(*process)).take(MAX_DEPTH)
}

/// Those of `all` that `is_root` picks, and everything below them.
fn below(all: Vec<ProcessInfo>, is_root: impl Fn(&ProcessInfo) -> bool) -> Vec<ProcessInfo> {
    let (mut found, rest): (Vec<_>, Vec<_>) = all.into_iter().partition(is_root);
    let mut children = HashMap::<i32, Vec<ProcessInfo>>::new();
    for member in rest {
        children.entry(member.parent).or_default().push(member);
    }
    let mut visited = 0;
    while let Some(member) = found.get(visited) {
        found.extend(children.remove(&member.pid).unwrap_or_default());
        visited += 1;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_has_its_parent_as_its_first_ancestor() {
        let parent = std::os::unix::process::parent_id().cast_signed();
        assert_eq!(ancestors(std::process::id().cast_signed()).next(), Some(parent));
    }
}
