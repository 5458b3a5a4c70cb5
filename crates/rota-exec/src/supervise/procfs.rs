//! Finding the supervisor's descendants on Linux.

use std::collections::HashSet;
use std::time::Duration;
use std::{fs, io};

use super::limits::Usage;
use super::tree;
use crate::proc_stat::{Stat, processes};
use crate::process_info::ProcessInfo;

pub(super) struct ProcessScanner {
    me: i32,
    born: u64,
    /// Processes older than the supervisor, which need not be read again. The inode tells a
    /// process from a later one with its id.
    older: HashSet<(i32, u64)>,
}

impl ProcessScanner {
    /// Also adopts orphans from now on, so that no process can leave the tree.
    pub fn new() -> io::Result<Self> {
        let me = rustix::process::getpid();
        rustix::process::set_child_subreaper(Some(me))?;
        let me = me.as_raw_pid();
        let stat = Stat::read(me).ok_or_else(|| io::Error::other("/proc is not mounted"))?;
        Ok(Self { me, born: stat.born, older: HashSet::new() })
    }

    pub fn take(&mut self, _group: i32) -> Usage {
        let known = std::mem::take(&mut self.older);
        let mut younger = Vec::new();
        for (pid, inode) in processes() {
            if known.contains(&(pid, inode)) {
                self.older.insert((pid, inode));
            } else if let Some(stat) = Stat::read(pid) {
                if stat.born < self.born {
                    self.older.insert((pid, inode));
                } else {
                    younger.push(stat.member);
                }
            }
        }
        Usage {
            members: tree::below(younger, |member| member.parent == self.me),
            reaped_cpu: Stat::read(self.me).map_or(Duration::ZERO, |stat| stat.reaped_cpu),
        }
    }
}

/// A process's memory, with each shared page divided among those that share it.
pub(super) fn proportional_memory(member: &ProcessInfo) -> u64 {
    let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", member.pid));
    let kibibytes = rollup.ok().and_then(|rollup| {
        let line = rollup.lines().find_map(|line| line.strip_prefix("Pss:"))?;
        line.split_whitespace().next()?.parse::<u64>().ok()
    });
    kibibytes.map_or(member.resident_bytes, |kibibytes| kibibytes << 10)
}
