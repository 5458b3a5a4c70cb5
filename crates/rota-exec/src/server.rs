//! A long-lived child that speaks over its standard streams.

use std::path::PathBuf;
use std::sync::Arc;

use rota_core::ports::{Container, ProcessMatcher, SandboxFault};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::watch;

use crate::blocking::blocking;
use crate::confine::{Grants, HiddenHome, ProtectedFiles};
use crate::container::{Layout, Mounts, OwnProgram};
use crate::handle::SupervisorHandle;
use crate::job::make_home;
use crate::network::network_env;
use crate::protocol::{SpawnRequest, TempFolder};
use crate::supervisor_process::Streams;
use crate::{Host, Program};

const TAIL_BYTES: usize = 4096;

pub struct Server {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub guard: ServerGuard,
}

/// What a coding agent is kept from, beyond what its own sandbox and rules see to.
pub struct AgentRestrictions {
    /// It is hidden where the system allows a mount namespace.
    pub rota_home: PathBuf,
    /// What stays visible there: the folders in which the agent works, and rota's own program.
    pub visible: Vec<PathBuf>,
    /// With these, protected files that appear while the agent runs are withheld when it ends.
    pub protected_files: Option<ProtectedFiles>,
}

/// Dropping it, or the death of this process, ends the server and every process that it started.
pub struct ServerGuard {
    handle: SupervisorHandle,
    tail: watch::Receiver<Vec<u8>>,
}

impl Server {
    pub(crate) async fn start(
        host: &Host,
        program: &Program,
        restrictions: Option<AgentRestrictions>,
    ) -> Result<Self, SandboxFault> {
        let mut env = host.user_env();
        env.extend(network_env(&host.env));
        env.extend(program.env.clone());
        let program = Program { env, ..program.clone() };
        let mut spawn_request =
            SpawnRequest { program: program.clone(), ..SpawnRequest::default() };
        if let Some(AgentRestrictions { rota_home, visible, protected_files }) = restrictions {
            spawn_request.protected_files = protected_files;
            spawn_request.hidden_home = blocking(move || {
                HiddenHome::for_agent(&rota_home, &program, &visible)
                    .map_err(|error| SandboxFault(format!("cannot list rota's home: {error}")))
            })
            .await?;
        }
        Self::launch(host, spawn_request).await
    }

    /// Starts a coding agent from an image. It has this machine's network, and a home that is empty
    /// but for the `shared` paths in it, which hold its login or lead to the daemon.
    pub(crate) async fn start_in_container(
        host: &Arc<Host>,
        mut program: Program,
        (container, shared): (Container, Vec<PathBuf>),
        restrictions: Option<AgentRestrictions>,
    ) -> Result<Self, SandboxFault> {
        let own = OwnProgram::find(host).await?;
        let prepare = move |host: &Host| {
            let (temp, dir) = (host.new_temp(), program.dir.clone().unwrap_or_default());
            let mut env = host.user_name();
            env.extend(host.user_home.iter().map(|it| ("HOME".into(), it.display().to_string())));
            env.insert("TMPDIR".into(), temp.display().to_string());
            env.extend(network_env(&host.env).into_iter().chain(program.env));
            program.env = env;
            container.paths.home.iter().try_for_each(make_home)?;
            // The paths are checked as a job's are, though the agent's own sandbox enforces them.
            let checked = || Grants::resolve(host, &dir, &temp, &container.paths, true);
            let grants = restrictions.is_some().then(checked).transpose()?.map(|it| it.0);
            let mut mounts = Mounts::of_job(&dir, &container, grants.as_ref())?;
            shared.iter().for_each(|path| mounts.add(path, true));
            let layout = Layout {
                image: &container.image,
                mounts,
                temp: &temp,
                empty_home: host.user_home.clone(),
                has_network: true,
                is_restricted: restrictions.is_some(),
                is_agent: true,
            };
            Ok::<_, SandboxFault>(SpawnRequest {
                container: Some(layout.commands(host, &own)?),
                program,
                temp: Some(TempFolder { path: temp, files: Vec::new() }),
                protected_files: restrictions.and_then(|it| it.protected_files),
                ..SpawnRequest::default()
            })
        };
        let its_host = host.clone();
        Self::launch(host, blocking(move || prepare(&its_host)).await?).await
    }

    async fn launch(host: &Host, spawn_request: SpawnRequest) -> Result<Self, SandboxFault> {
        let (handle, Streams { stdin, stdout, stderr }) =
            SupervisorHandle::launch(host, spawn_request).await?;
        let (kept, tail) = watch::channel(Vec::new());
        tokio::spawn(keep_tail(stderr, kept));
        Ok(Self { stdin, stdout, guard: ServerGuard { handle, tail } })
    }
}

impl ServerGuard {
    /// Tells the server's processes from all others.
    pub fn process_matcher(&self) -> ProcessMatcher {
        let root = self.handle.supervisor_id;
        Arc::new(move |process| {
            let ancestors: Vec<_> = crate::ancestors(process).collect();
            let is_below = |root| process == root || ancestors.contains(&root);
            (!ancestors.is_empty()).then(|| root.is_some_and(is_below))
        })
    }

    /// The last 4 KiB that the server wrote to its standard error.
    pub fn stderr_tail(&self) -> String {
        String::from_utf8_lossy(&self.tail.borrow()).into_owned()
    }

    /// After the end: what became of the protected files that had appeared, a line for each.
    pub fn withheld(&self) -> Vec<String> {
        self.handle.withheld()
    }

    /// Ends the server and waits, for a bounded time, until none of its processes is left.
    pub async fn stop(&mut self) {
        self.handle.stop().await;
    }
}

async fn keep_tail(mut stderr: pipe::Receiver, kept: watch::Sender<Vec<u8>>) {
    let mut chunk = [0; TAIL_BYTES];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        kept.send_modify(|tail| {
            tail.extend_from_slice(&chunk[..length]);
            tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        });
    }
}
