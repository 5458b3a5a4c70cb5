//! Reads the processes in `/proc`, on Linux.

use std::collections::HashSet;
use std::os::unix::fs::DirEntryExt;
use std::time::Duration;
use std::{fs, io};

use rustix::process::Pid;

use super::{ProcessInfo, Usage, ancestors, below};

/// Every process's id, and its inode in `/proc`.
pub(crate) fn processes() -> impl Iterator<Item = (i32, u64)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.ino())))
}

pub(crate) fn parent(process: i32) -> Option<i32> {
    Some(Stat::read(process)?.info.parent)
}

pub(crate) fn descends_from(process: i32, ancestor: Pid) -> bool {
    ancestors(process).any(|it| it == ancestor.as_raw_pid())
}

pub(crate) struct Stat {
    pub info: ProcessInfo,
    pub reaped_cpu: Duration,
    /// In clock ticks since the machine started.
    pub start_ticks: u64,
}

impl Stat {
    pub fn read(pid: i32) -> Option<Self> {
        Self::parse(pid, &fs::read(format!("/proc/{pid}/stat")).ok()?)
    }

    fn parse(pid: i32, line: &[u8]) -> Option<Self> {
        // A process chooses its own name, which may hold brackets and need not be UTF-8.
        let after_name = line.rsplit(|byte| *byte == b')').next()?;
        let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_whitespace().collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        let time = |ticks: u64| {
            Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second())
        };
        let reaped_cpu = time(field(16)? + field(17)?);
        let info = ProcessInfo {
            pid,
            parent: field(4)?.try_into().ok()?,
            group: field(5)?.try_into().ok()?,
            threads: field(20)?,
            cpu: time(field(14)? + field(15)?) + reaped_cpu,
            resident_bytes: field(24)? * rustix::param::page_size() as u64,
        };
        Some(Self { info, reaped_cpu, start_ticks: field(22)? })
    }
}

pub(crate) struct ProcessScanner {
    me: i32,
    start_ticks: u64,
    /// The CPU time of the supervisor's earlier jobs.
    earlier_cpu: Duration,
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
        let Stat { start_ticks, reaped_cpu: earlier_cpu, .. } = stat;
        Ok(Self { me, start_ticks, earlier_cpu, older: HashSet::new() })
    }

    pub fn take(&mut self, _group: i32) -> Usage {
        let known = std::mem::take(&mut self.older);
        let mut younger = Vec::new();
        for (pid, inode) in processes() {
            if known.contains(&(pid, inode)) {
                self.older.insert((pid, inode));
            } else if let Some(stat) = Stat::read(pid) {
                if stat.start_ticks < self.start_ticks {
                    self.older.insert((pid, inode));
                } else {
                    younger.push(stat.info);
                }
            }
        }
        Usage {
            members: below(younger, |member| member.parent == self.me),
            reaped_cpu: Stat::read(self.me)
                .map_or(Duration::ZERO, |stat| stat.reaped_cpu)
                .saturating_sub(self.earlier_cpu),
        }
    }
}

/// A process's memory, with each shared page divided among those that share it.
pub(crate) fn proportional_memory(member: &ProcessInfo) -> u64 {
    let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", member.pid));
    let kibibytes = rollup.ok().and_then(|rollup| {
        let line = rollup.lines().find_map(|line| line.strip_prefix("Pss:"))?;
        line.split_whitespace().next()?.parse::<u64>().ok()
    });
    kibibytes.map_or(member.resident_bytes, |kibibytes| kibibytes << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_cannot_hide_behind_its_name() {
        let line = b"7 (\xff) S 1 1) R 5 6 6 0 -1 0 0 0 0 0 100 50 30 20 20 0 3 0 999 4096 2 0";
        let Stat { info, start_ticks, .. } = Stat::parse(7, line).unwrap();
        assert_eq!((info.parent, info.group, info.threads, start_ticks), (5, 6, 3, 999));
        assert_eq!(info.cpu, Duration::from_secs(2));
    }
}
