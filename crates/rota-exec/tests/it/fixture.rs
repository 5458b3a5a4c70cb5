//! A machine in a temporary folder: a user's home, rota's home inside it, and a workspace in that.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rota_core::ports::{Confinement, Exit, Job, Process, Progress, Sandbox, Stream};
use rota_exec::{Host, Program, Supervisor};
use tempfile::TempDir;

/// Only a test that has already failed waits this long.
pub const TIME_LIMIT: Duration = Duration::from_secs(120);

const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub struct Machine {
    pub host: Host,
    pub home: PathBuf,
    pub workspace: PathBuf,
    /// Stands for the shared temporary folder.
    pub temp: PathBuf,
    _root: TempDir,
}

impl Machine {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let host = host(&root.path().canonicalize().unwrap());
        let home = host.user_home.clone().unwrap();
        let workspace = host.rota_home.join("workspaces/default");
        let temp = PathBuf::from(&host.env["TMPDIR"]);
        fs::create_dir_all(&workspace).unwrap();
        fs::create_dir(&temp).unwrap();
        Self { host, home, workspace, temp, _root: root }
    }

    pub fn sandbox(&self) -> Supervisor {
        Supervisor::new(self.host.clone())
    }

    pub fn job(&self, script: &str) -> Job {
        job(&self.workspace, script)
    }

    pub async fn run(&self, job: Job) -> Outcome {
        finish(self.sandbox().start(job).await.unwrap()).await
    }

    /// Writes a file, with its folders, under the user's home.
    pub fn put(&self, path: &str, text: &str) -> PathBuf {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub fn leftovers(&self) -> usize {
        fs::read_dir(&self.temp).unwrap().count()
    }
}

/// A job with the default confinement, in which `$ROLE` is this binary.
pub fn job(workspace: &Path, script: &str) -> Job {
    let this = std::env::current_exe().unwrap();
    Job {
        script: script.into(),
        dir: workspace.into(),
        env: env(&[("ROLE", this.to_str().unwrap())]),
        confinement: Some(Confinement {
            writable: true,
            read_paths: vec![this],
            ..Confinement::default()
        }),
        ..Job::default()
    }
}

pub fn confinement(job: &mut Job) -> &mut Confinement {
    job.confinement.as_mut().unwrap()
}

#[derive(Debug)]
pub struct Outcome {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// The output of a job that must have succeeded.
    #[track_caller]
    pub fn success(&self) -> &str {
        assert_eq!(self.exit, Exit::Code(0), "{self:?}");
        &self.stdout
    }
}

pub async fn finish(mut process: Box<dyn Process>) -> Outcome {
    follow(&mut process).await
}

pub async fn follow(process: &mut Box<dyn Process>) -> Outcome {
    let (mut stdout, mut stderr) = (String::new(), String::new());
    loop {
        match process.next().await {
            Progress::Output(Stream::Stdout, text) => stdout += &text,
            Progress::Output(Stream::Stderr, text) => stderr += &text,
            Progress::Exit(exit) => return Outcome { exit, stdout, stderr },
        }
    }
}

pub async fn first_line(process: &mut Box<dyn Process>) -> String {
    let mut line = String::new();
    while !line.ends_with('\n') {
        let progress = process.next().await;
        assert!(matches!(progress, Progress::Output(Stream::Stdout, _)), "{progress:?}");
        if let Progress::Output(_, text) = progress {
            line += &text;
        }
    }
    line
}

pub fn has_git() -> bool {
    is_installed("git")
}

pub fn is_installed(program: &str) -> bool {
    PATH.split(':').any(|folder| Path::new(folder).join(program).exists())
}

pub fn host(root: &Path) -> Host {
    Host {
        supervisor: std::env::current_exe().unwrap(),
        supervisor_args: vec!["__supervise".into()],
        instruction_files: Default::default(),
        idle_supervisors: Default::default(),
        env: env(&[
            ("PATH", PATH),
            ("TMPDIR", root.join("tmp").to_str().unwrap()),
            ("LANG", "C"),
            ("USER", "ada"),
            ("API_KEY", "key"),
        ]),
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
