//! A running job, as the daemon sees it.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rota_core::plan::hosts::HostLog;
use rota_core::ports::{Job, Network, PrivateHome, Process, Progress, StartFault, Stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;

use crate::blocking::blocking;
use crate::confine::{Egress, Grants, WriteLog, git_identity, real};
use crate::container::{Layout, Mounts, OwnProgram};
use crate::handle::SupervisorHandle;
use crate::output::Decoder;
use crate::protocol::{SpawnRequest, TempFolder};
use crate::proxy::{Announcement, Proxy};
use crate::shortage::cannot;
use crate::supervisor_process::Streams;
use crate::{Host, Program};

/// Any process can read another's arguments but not its environment, so the script travels there.
const SCRIPT_VARIABLE: &str = "ROTA_SCRIPT";
const RUN_SCRIPT: &str = r#"eval "unset ROTA_SCRIPT; $ROTA_SCRIPT""#;

/// Any other interpreter reads the script from this file, in the private folder.
const SCRIPT_FILE: &str = ".script";
const RUN_INTERPRETER: &str = r#"exec "$@""#;

/// Git reads this file, in the private folder, in place of the system's settings. The user's
/// identity goes there so that the job's home stays the job's own.
const GIT_SETTINGS_FILE: &str = ".gitconfig-system";
const SYSTEM_GIT_SETTINGS: &str = "[include]\npath = /etc/gitconfig\n";

/// How much of the end of its errors a job keeps once they are cut, since that says why it failed.
pub(crate) const LAST_ERROR_BYTES: usize = 4096;

/// How long to wait for a stream to close after the exit. It stays open only if the job handed it
/// to a process outside its tree, as `ssh` does with a shared connection.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct RunningJob {
    handle: SupervisorHandle,
    stdout: OutputPipe,
    stderr: OutputPipe,
    proxy: Option<Proxy>,
    has_given_notes: bool,
}

impl RunningJob {
    /// `adjust` lets rota's own shell text write what is protected from other jobs.
    pub async fn start(
        host: &Arc<Host>,
        job: Job,
        adjust: fn(Grants) -> Grants,
    ) -> Result<Self, StartFault> {
        let own = match job.container {
            Some(_) => Some(OwnProgram::find(host).await?),
            None => None,
        };
        let (mut spawn_request, proxy, job) = blocking({
            let host = host.clone();
            move || {
                let proxy =
                    Proxy::start(&host, &job, None).map_err(cannot("start the job's proxy"))?;
                let temp = host.new_temp();
                let announcement = proxy.as_ref().map(Proxy::announcement);
                let announced = announcement.as_ref().map(|it| (it, temp.as_path()));
                let mut request = spawn_request(&host, &job, &temp, announced)?;
                if let Some((container, own)) = job.container.as_ref().zip(own) {
                    let layout = Layout {
                        image: &container.image,
                        mounts: Mounts::of_job(&job.dir, container, request.grants.as_ref())?,
                        temp: &temp,
                        empty_home: None,
                        has_network: job.network == Network::Open,
                        is_restricted: job.confinement.is_some(),
                        is_agent: false,
                    };
                    request.container = Some(layout.commands(&host, &own)?);
                }
                Ok::<_, StartFault>((request, proxy, job))
            }
        })
        .await?;
        spawn_request.grants = spawn_request.grants.map(adjust);
        let guard = spawn_request.grants.as_ref().and_then(|grants| grants.guard.as_ref());
        spawn_request.protected_files = guard.map(|guard| guard.files.clone());
        let (handle, streams) = SupervisorHandle::launch(host, spawn_request).await?;
        let Streams { mut stdin, stdout, stderr } = streams;
        // A job need not read its input, so a failed write is no fault.
        tokio::spawn(async move { _ = stdin.write_all(job.stdin.as_bytes()).await });
        let output_pipe = |stream, pipe, end_bytes| OutputPipe {
            stream,
            pipe: Some(pipe),
            decoder: Decoder::new(job.limits.output_bytes, end_bytes),
        };
        Ok(Self {
            handle,
            stdout: output_pipe(Stream::Stdout, stdout, 0),
            stderr: output_pipe(Stream::Stderr, stderr, LAST_ERROR_BYTES),
            proxy,
            has_given_notes: false,
        })
    }

    /// What rota has to add to the errors of a job that has ended.
    fn notes(&self) -> String {
        let withheld = self.withheld().into_iter();
        let withheld = withheld.map(|line| format!("a job may not create protected files: {line}"));
        let notes = withheld.chain(self.proxy.iter().flat_map(Proxy::notes));
        notes.map(note_line).collect()
    }
}

pub(crate) fn note_line(note: String) -> String {
    format!("[rota: {note}.]\n")
}

/// `proxy` comes with the folder in which the job finds its files.
pub(crate) fn spawn_request(
    host: &Host,
    job: &Job,
    temp: &Path,
    proxy: Option<(&Announcement, &Path)>,
) -> Result<SpawnRequest, StartFault> {
    let mut files = Vec::new();
    let proxy_port = proxy.filter(|_| job.network != Network::Open).map(|(proxy, _)| proxy.port);
    let network = match job.network {
        Network::Open => Egress::Open,
        Network::Closed | Network::Proxy(_) => proxy_port.map_or(Egress::Closed, Egress::Proxy),
    };
    let mut env = match (&job.container, &job.confinement) {
        (Some(_), _) => host.user_name(),
        (None, Some(_)) => host.clean_env(),
        (None, None) => host.user_env(),
    };
    if let Some(paths) = job.confinement.as_ref().or(job.container.as_ref().map(|it| &it.paths)) {
        if let Some(home) = &paths.home {
            make_home(home)?;
            let path = if job.container.is_some() { real(&home.path) } else { home.path.clone() };
            env.insert("HOME".into(), path.display().to_string());
            if !home.writable {
                env.insert("XDG_CACHE_HOME".into(), temp.join(".cache").display().to_string());
            }
        }
        if let Some(home) = &host.user_home
            && let Some(identity) = git_identity(home).map_err(cannot("read git's settings"))?
        {
            files.push((GIT_SETTINGS_FILE.into(), format!("{SYSTEM_GIT_SETTINGS}{identity}")));
            let file = temp.join(GIT_SETTINGS_FILE).display().to_string();
            env.insert("GIT_CONFIG_SYSTEM".into(), file);
        }
    }
    let mut grants = None;
    if let Some(confinement) = &job.confinement {
        let (resolved, of_toolchains) =
            Grants::resolve(host, &job.dir, temp, confinement, job.container.is_some())?;
        env.extend(of_toolchains);
        let write_log = job.watched.clone().map(|files| WriteLog::new(real(&job.dir), files));
        grants = Some(Grants { network, write_log, ..resolved });
    }
    env.entry("HOME".into()).or_insert_with(|| temp.display().to_string());
    env.insert("TMPDIR".into(), temp.display().to_string());
    env.insert("SHELL".into(), "/bin/sh".into());
    env.extend(job.env.clone());
    env.extend(job.secrets.iter().map(|secret| (secret.variable.clone(), secret.placeholder())));
    if let Some((proxy, folder)) = proxy {
        proxy.set_variables(&mut env, folder);
        if folder == temp {
            files.extend(proxy.files(folder));
        }
    }
    let file = temp.join(SCRIPT_FILE).display().to_string();
    let args = match interpreter(&job.script) {
        Some(words) => {
            files.push((SCRIPT_FILE.into(), job.script.clone()));
            [&["-c", RUN_INTERPRETER, "sh"], &words[..], &[file.as_str()]].concat()
        }
        None => {
            env.insert(SCRIPT_VARIABLE.into(), job.script.clone());
            vec!["-c", RUN_SCRIPT, "sh"]
        }
    };
    let args = args.into_iter().map(String::from).collect();
    let dir = if job.container.is_some() { real(&job.dir) } else { job.dir.clone() };
    let program = Program { command: "/bin/sh".into(), args, env, dir: Some(dir) };
    Ok(SpawnRequest {
        program,
        temp: Some(TempFolder { path: temp.into(), files }),
        limits: Some(job.limits),
        grants,
        proxy_port,
        ..SpawnRequest::default()
    })
}

pub(crate) fn make_home(home: &PrivateHome) -> Result<(), StartFault> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&home.path);
    made.map_err(cannot(format_args!("make {}", home.path.display())))
}

/// The program that a `#!` line names, and its argument. The kernel is not left to read the line,
/// because a temporary folder may forbid running its files.
fn interpreter(script: &str) -> Option<Vec<&str>> {
    let line = script.strip_prefix("#!")?.lines().next()?.trim();
    line.starts_with('/').then(|| line.splitn(2, [' ', '\t']).map(str::trim).collect())
}

#[async_trait]
impl Process for RunningJob {
    async fn next(&mut self) -> Progress {
        let Self { handle, stdout, stderr, .. } = self;
        let timed_out = async {
            handle.exit().await;
            tokio::time::sleep(CLOSE_TIMEOUT).await;
        };
        let output = tokio::select! {
            output = either(stdout, stderr) => output,
            () = timed_out => None,
        };
        if let Some(output) = output {
            return output;
        }
        (stdout.pipe, stderr.pipe) = (None, None);
        let (exit, notes) = (handle.exit().await, self.notes());
        if std::mem::replace(&mut self.has_given_notes, true) || notes.is_empty() {
            return Progress::Exit(exit);
        }
        Progress::Output(Stream::Stderr, notes)
    }

    async fn stop(&mut self) {
        self.handle.stop().await;
    }

    fn left_processes(&self) -> bool {
        self.handle.left_processes()
    }

    fn withheld(&self) -> Vec<String> {
        self.handle.withheld()
    }

    fn written(&self) -> Vec<std::path::PathBuf> {
        self.handle.written()
    }

    fn hosts(&self) -> HostLog {
        self.proxy.as_ref().map(Proxy::hosts).unwrap_or_default()
    }
}

/// The next text from either stream, or `None` when both have ended.
async fn either(stdout: &mut OutputPipe, stderr: &mut OutputPipe) -> Option<Progress> {
    tokio::select! {
        Some(output) = stdout.next() => Some(output),
        Some(output) = stderr.next() => Some(output),
        else => None,
    }
}

struct OutputPipe {
    stream: Stream,
    /// `None` after its end.
    pipe: Option<pipe::Receiver>,
    decoder: Decoder,
}

impl OutputPipe {
    /// The next text, or `None` at the end. Safe to cancel.
    async fn next(&mut self) -> Option<Progress> {
        let mut chunk = [0; 8192];
        loop {
            let length = self.pipe.as_mut()?.read(&mut chunk).await.unwrap_or(0);
            if length == 0 {
                self.pipe = None;
            }
            let text = self.decoder.push(&chunk[..length]);
            if !text.is_empty() {
                return Some(Progress::Output(self.stream, text));
            }
        }
    }
}
