//! A machine in a temporary folder: a user's home, rota's home inside it, and a workspace in that.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rota_sandbox::{Host, Program, Supervisor};
use tempfile::TempDir;

/// Only a test that has already failed waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Machine {
    pub host: Host,
    pub home: PathBuf,
    _root: TempDir,
}

impl Machine {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let host = host(&root.path().canonicalize().unwrap());
        let home = host.user_home.clone().unwrap();
        fs::create_dir_all(&host.rota_home).unwrap();
        Self { host, home, _root: root }
    }

    pub fn sandbox(&self) -> Supervisor {
        Supervisor::new(self.host.clone())
    }
}

pub fn host(root: &Path) -> Host {
    Host {
        supervisor: std::env::current_exe().unwrap(),
        supervisor_args: vec!["__supervise".into()],
        env: env(&[("PATH", "/usr/bin:/bin"), ("LANG", "C"), ("USER", "ada"), ("API_KEY", "key")]),
        user_home: Some(root.join("home")),
        rota_home: root.join("home/.rota"),
    }
}

pub fn env(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

pub fn shell(script: &str) -> Program {
    Program {
        command: "/bin/sh".into(),
        args: vec!["-c".into(), script.into()],
        ..Program::default()
    }
}

/// Waits for a process to end, which gives no event to anyone but its parent.
pub async fn gone(pid: &str) {
    while is_running(pid) {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

pub fn is_running(pid: &str) -> bool {
    let pid = rustix::process::Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_pid()));
    rustix::process::test_kill_process(pid).is_ok() && !stat.is_ok_and(|stat| stat.contains(") Z "))
}
