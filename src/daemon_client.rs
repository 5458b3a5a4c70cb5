//! The service as a command sees it: the daemon if one runs, and otherwise the store alone.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use rota_api::socket::Client;
use rota_api::{Caller, Code, Effect, Error, Reply, Request, Result, Service};
use rota_config::host::Host;
use tokio::sync::OnceCell;

use crate::daemon::launch::Launcher;
use crate::daemon::{read_only_engine, status_of, variables};

/// Outlasts any restart of the daemon.
///
/// A change starts the daemon if none runs. A read never does, because starting fires overdue
/// work; it opens the store read-only.
pub struct DaemonClient {
    host: Host,
    /// Tells the user something that is no part of a reply.
    note: fn(&str),
    down: AtomicBool,
    /// Set once the daemon has been compared with this process.
    compared: OnceCell<()>,
    /// Keeps its connections from one request to the next.
    connection: OnceCell<Client>,
}

impl DaemonClient {
    pub fn new(host: Host, note: fn(&str)) -> Self {
        Self {
            host,
            note,
            down: AtomicBool::new(false),
            compared: OnceCell::new(),
            connection: OnceCell::new(),
        }
    }

    /// Whether the last request was answered without a daemon.
    pub fn is_down(&self) -> bool {
        self.down.load(Ordering::Relaxed)
    }

    /// The daemon, if it is running.
    pub async fn daemon(&self) -> Option<Client> {
        Client::connect(self.host.home.dir()).await.ok()
    }

    /// Says what the running daemon lacks. An idle one that a command started is started again, if
    /// that gives it a variable that the user has exported since.
    pub async fn compare(&self) -> Result<()> {
        let Some(daemon) = self.daemon().await else { return Ok(()) };
        // If the daemon cannot answer this, the request that follows will say why.
        let Ok(health) = status_of(&daemon).await else { return Ok(()) };
        let Some(state) = &health.daemon else { return Ok(()) };
        if health.version != env!("CARGO_PKG_VERSION") {
            (self.note)(&format!("the daemon is version {}; run `rota restart`", health.version));
        }
        if let Some(error) = &health.config_error {
            (self.note)(&format!("the last good configuration is in force, because of {error}"));
        }
        let difference = variables::compare(&state.variables, &self.host);
        let idle = health.runs.running == 0 && health.runs.queued == 0;
        if difference.only_adds() && state.detached && idle && health.config_error.is_none() {
            let launcher = Launcher::take(&self.host).await?;
            if self.daemon_pid().await == Some(state.pid) {
                launcher.restart().await?;
                (self.note)(&format!(
                    "restarted the daemon to give it {}",
                    difference.added.join(", ")
                ));
            }
        } else if let Some(advice) = difference.advice(state.renewal()) {
            (self.note)(&advice);
        }
        Ok(())
    }

    async fn daemon_pid(&self) -> Option<u32> {
        Some(status_of(&self.daemon().await?).await.ok()?.daemon?.pid)
    }

    /// `None` if no daemon received the request.
    async fn try_call(&self, caller: &Caller, request: &Request) -> Option<Result<Reply>> {
        let daemon =
            self.connection.get_or_try_init(|| Client::connect(self.host.home.dir())).await;
        daemon.ok()?.try_call(caller, request).await.ok()
    }

    async fn read(&self, caller: Caller, request: Request) -> Result<Reply> {
        match self.try_call(&caller, &request).await {
            // The daemon went away in mid-request. The store still has the answer.
            Some(Err(error)) if matches!(error.code, Code::Unavailable | Code::Draining) => {}
            Some(answer) => {
                self.down.store(false, Ordering::Relaxed);
                return answer;
            }
            None => {}
        }
        let answer = Box::pin(read_only_engine(&self.host)).await?.call(caller, request).await;
        // A daemon that cannot read the store says `Unavailable` too, and may well be running.
        let is_unreadable = matches!(&answer, Err(error) if error.code == Code::Unavailable);
        if !is_unreadable && !self.down.swap(true, Ordering::Relaxed) {
            (self.note)("the daemon is not running, so nothing runs here until `rota start`");
        }
        answer
    }

    async fn change(&self, caller: Caller, request: Request) -> Result<Reply> {
        // The rare steps are boxed, so that they add nothing to the size of every call.
        self.compared.get_or_try_init(|| Box::pin(self.compare())).await?;
        let answer = match self.try_call(&caller, &request).await {
            Some(answer) => answer,
            // No daemon had the request, so sending it again is safe.
            None => Box::pin(self.start_on_demand()).await?.call(caller, request).await,
        };
        self.down.store(false, Ordering::Relaxed);
        answer
    }

    /// The daemon, started if need be.
    pub async fn ensure_daemon(&self) -> Result<Client> {
        self.compared.get_or_try_init(|| self.compare()).await?;
        let daemon = match self.daemon().await {
            Some(daemon) => daemon,
            None => self.start_on_demand().await?,
        };
        self.down.store(false, Ordering::Relaxed);
        Ok(daemon)
    }

    async fn start_on_demand(&self) -> Result<Client> {
        let unavailable = |message| Error::new(Code::Unavailable, message);
        let launcher = Launcher::take(&self.host).await?;
        if self.host.home.stop_mark().exists() {
            return Err(unavailable("the daemon was stopped with `rota stop`; run `rota start`"));
        }
        if launcher.start().await? {
            (self.note)("started the daemon in the background; `rota stop` ends it");
        }
        self.daemon().await.ok_or_else(|| unavailable("the daemon has just stopped; try again"))
    }
}

#[async_trait]
impl Service for DaemonClient {
    async fn call(&self, caller: Caller, request: Request) -> Result<Reply> {
        match request.info().effect {
            Effect::Reads => self.read(caller, request).await,
            Effect::NeedsDaemon => self.change(caller, request).await,
        }
    }
}
