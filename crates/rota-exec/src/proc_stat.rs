//! Reads the processes in `/proc`, on Linux.

use std::fs;
use std::os::unix::fs::DirEntryExt;
use std::time::Duration;

use crate::process_info::ProcessInfo;

/// Every process's id, and its inode in `/proc`.
pub(crate) fn processes() -> impl Iterator<Item = (i32, u64)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.ino())))
}

pub(crate) fn descends_from(process: i32, ancestor: rustix::process::Pid) -> bool {
    let mut line = std::iter::successors(Stat::read(process), |it| Stat::read(it.member.parent));
    line.any(|stat| stat.member.parent == ancestor.as_raw_pid())
}

pub(crate) struct Stat {
    pub member: ProcessInfo,
    pub reaped_cpu: Duration,
    /// In clock ticks since the machine started.
    pub born: u64,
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
        let member = ProcessInfo {
            pid,
            parent: field(4)?.try_into().ok()?,
            group: field(5)?.try_into().ok()?,
            threads: field(20)?,
            cpu: time(field(14)? + field(15)?) + reaped_cpu,
            resident_bytes: field(24)? * rustix::param::page_size() as u64,
        };
        Some(Self { member, reaped_cpu, born: field(22)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_cannot_hide_behind_its_name() {
        let line = b"7 (\xff) S 1 1) R 5 6 6 0 -1 0 0 0 0 0 100 50 30 20 20 0 3 0 999 4096 2 0";
        let Stat { member, born, .. } = Stat::parse(7, line).unwrap();
        assert_eq!((member.parent, member.group, member.threads, born), (5, 6, 3, 999));
        assert_eq!(member.cpu, Duration::from_secs(2));
    }
}
