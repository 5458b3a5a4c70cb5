//! Finding the supervisor's descendants where there is no `/proc`. Orphans leave the tree there,
//! so a process belongs if it is in the job's group, was seen before, or is below one that does.
#![cfg_attr(target_os = "linux", expect(dead_code, reason = "compiled on Linux for its tests"))]

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use super::{ProcessInfo, Usage, below};
use crate::command;

pub(crate) struct ProcessScanner {
    seen: HashSet<i32>,
}

impl ProcessScanner {
    pub fn new() -> io::Result<Self> {
        listing().map(|_| Self { seen: HashSet::new() })
    }

    pub fn take(&mut self, group: i32) -> Usage {
        let members = listing().map(|listing| self.pick(&listing, group)).unwrap_or_default();
        Usage { members, reaped_cpu: Duration::ZERO }
    }

    fn pick(&mut self, listing: &str, group: i32) -> Vec<ProcessInfo> {
        let all = listing.lines().filter_map(parse).collect();
        let members = below(all, |one| one.group == group || self.seen.contains(&one.pid));
        self.seen = members.iter().map(|member| member.pid).collect();
        members
    }
}

pub(crate) fn proportional_memory(member: &ProcessInfo) -> u64 {
    member.resident_bytes
}

pub(crate) fn parent(process: i32) -> Option<i32> {
    let mut ps = command::isolated("/bin/ps");
    let output = ps.args(["-o", "ppid=", "-p", &process.to_string()]).output().ok()?;
    String::from_utf8_lossy(&output.stdout).trim().parse().ok().filter(|_| process > 0)
}

fn listing() -> io::Result<String> {
    let columns = ["pid=", "ppid=", "pgid=", "rss=", "time="].into_iter().flat_map(|c| ["-o", c]);
    let output = command::isolated("/bin/ps").arg("-A").args(columns).output()?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn parse(line: &str) -> Option<ProcessInfo> {
    let mut fields = line.split_whitespace();
    let mut id = || fields.next()?.parse().ok();
    let (pid, parent, group) = (id()?, id()?, id()?);
    let resident_bytes = fields.next()?.parse::<u64>().ok()? << 10;
    let mut clock = fields.next()?.split(':');
    let seconds = clock.try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
    let cpu = Duration::try_from_secs_f64(seconds).ok()?;
    Some(ProcessInfo { pid, parent, group, threads: 1, cpu, resident_bytes })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_seen_once_still_belongs_after_it_is_orphaned() {
        let mut scanner = ProcessScanner { seen: HashSet::new() };
        let before = scanner.pick("10 9 10 4 0:00.50\n11 10 11 8 1:01.25\n12 1 12 4 0:00.00", 10);
        assert_eq!(before.iter().map(|member| member.pid).collect::<Vec<_>>(), [10, 11]);
        assert_eq!(
            (before[1].cpu, before[1].resident_bytes),
            (Duration::from_millis(61_250), 8192)
        );
        let after = scanner.pick("11 1 11 8 1:01.25\n12 1 12 4 0:00.00", 10);
        assert_eq!(after.iter().map(|member| member.pid).collect::<Vec<_>>(), [11]);
    }
}
