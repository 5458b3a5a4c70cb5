//! The processes below the supervisor.

use std::collections::HashMap;
use std::io;
use std::process::Command;
use std::time::Duration;

use rota_core::ports::Exit;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};
use tokio::time::Instant;

use super::limits::Usage;
#[cfg(target_os = "linux")]
use super::procfs::ProcessScanner;
#[cfg(target_os = "linux")]
pub(super) use super::procfs::proportional_memory;
#[cfg(not(target_os = "linux"))]
use super::ps::ProcessScanner;
#[cfg(not(target_os = "linux"))]
pub(super) use super::ps::proportional_memory;
use crate::process_info::ProcessInfo;

/// The pause between rounds of killing.
const ROUND: Duration = Duration::from_millis(2);

pub(super) struct Tree {
    leader: Pid,
    exit: Option<Exit>,
    scanner: ProcessScanner,
}

impl Tree {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let scanner = ProcessScanner::new()?;
        let leader = Pid::from_child(&command.spawn()?);
        Ok(Self { leader, exit: None, scanner })
    }

    pub fn group(&self) -> i32 {
        self.leader.as_raw_pid()
    }

    /// How the first process ended, once it has been reaped.
    pub fn exit(&self) -> Option<Exit> {
        self.exit
    }

    pub fn measure(&mut self) -> Usage {
        self.scanner.take(self.group())
    }

    /// Collects the dead. Returns whether any child is left.
    pub fn reap(&mut self) -> bool {
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.leader && self.exit.is_none() => {
                    let signal = status.terminating_signal().map(Exit::Signal);
                    self.exit = signal.or(status.exit_status().map(Exit::Code));
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Whether every process ends by itself within `limit`.
    pub async fn empties_within(&mut self, limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        while self.is_alive() {
            if Instant::now() >= deadline {
                return false;
            }
            tokio::time::sleep(ROUND).await;
        }
        true
    }

    /// Asks every process to end, kills those left after `grace`, and returns when none is left.
    pub async fn end(&mut self, grace: Duration) {
        let deadline = Instant::now() + grace;
        if !grace.is_zero() && self.is_alive() {
            self.signal_each(Signal::TERM);
        }
        while self.is_alive() {
            if Instant::now() >= deadline {
                // A group is signalled at once, so that its members cannot fork ahead of the scan.
                if self.exit.is_none() {
                    _ = rustix::process::kill_process_group(self.leader, Signal::KILL);
                }
                self.kill_groups();
            }
            tokio::time::sleep(ROUND).await;
        }
    }

    fn is_alive(&mut self) -> bool {
        // On Linux orphans become our children, so having no child proves that the tree is empty.
        self.reap() || (cfg!(not(target_os = "linux")) && !self.measure().members.is_empty())
    }

    fn signal_each(&mut self, signal: Signal) {
        for pid in self.measure().members.iter().filter_map(|member| Pid::from_raw(member.pid)) {
            _ = rustix::process::kill_process(pid, signal);
        }
    }

    /// The leader began a session and no group spans two, so a member's group holds only members.
    fn kill_groups(&mut self) {
        for member in self.measure().members {
            if let Some(group) = Pid::from_raw(member.group).filter(|group| !group.is_init()) {
                _ = rustix::process::kill_process_group(group, Signal::KILL);
            }
        }
    }
}

/// Those of `all` that `is_root` picks, and everything below them.
pub(super) fn below(
    all: Vec<ProcessInfo>,
    is_root: impl Fn(&ProcessInfo) -> bool,
) -> Vec<ProcessInfo> {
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
