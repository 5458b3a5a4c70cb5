//! Starting, stopping and signalling the daemon from a command.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::process::{Child, ExitStatus};
use std::time::Duration;

use rota_api::ops::HealthReply;
use rota_api::socket::Client;
use rota_api::{Code, Error, Result};
use rota_config::home::{self, Home, cannot};
use rota_config::host::{self, Host};
use rota_config::{Config, read_text};
use rota_exec::{Program, spawn_daemon};
use rustix::process::{Signal, kill_process};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::service::UserService;
use super::{lock, status_of, variables};

/// Long enough for a daemon to drain, or to back its database up and migrate it.
const TIMEOUT: Duration = Duration::from_secs(60);

/// How long a service may take to run its daemon at all.
const SERVICE_TIMEOUT: Duration = Duration::from_secs(20);

const READY: &str = "the daemon to be ready; see daemon.log in rota's home";

/// The right to start or stop a home's daemon, which one command has at a time.
pub struct Launcher<'a> {
    host: &'a Host,
    _lock: File,
}

impl<'a> Launcher<'a> {
    pub async fn take(host: &'a Host) -> Result<Self> {
        host.home.prepare()?;
        let path = host.home.launch_lock();
        let lock = home::private().open(&path).map_err(cannot("open", &path))?;
        let wait = Poll::new("another command to finish starting or stopping the daemon");
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { host, _lock: lock }),
                Err(TryLockError::WouldBlock) => wait.pause().await?,
                Err(TryLockError::Error(error)) => return Err(cannot("lock", &path)(error)),
            }
        }
    }

    /// Makes sure that a daemon is ready. Returns whether it had to start one.
    pub async fn start(&self) -> Result<bool> {
        let home = &self.host.home;
        // A service manager can be out of reach, as over SSH, and a daemon is needed all the same.
        if lock::holder(home).is_none()
            && let Some(service) = UserService::installed(self.host)
            && self.start_service(&service).await.is_ok()
        {
            return Ok(true);
        }
        let wait = Poll::new(READY);
        let mut child: Option<Child> = None;
        while Client::connect(home.dir()).await.is_err() {
            // A daemon that holds the home and does not listen is starting or stopping.
            if lock::holder(home).is_none() {
                match child.as_mut().map(Child::try_wait) {
                    None => child = Some(self.spawn()?),
                    Some(Ok(Some(exit))) => return Err(start_error(home, exit)),
                    Some(_) => {}
                }
            }
            wait.pause().await?;
        }
        let Some(mut child) = child else { return Ok(false) };
        // `rota mcp` may outlive the daemon, which would then linger as a zombie.
        _ = std::thread::Builder::new().spawn(move || child.wait());
        Ok(true)
    }

    /// Has the service manager start the daemon, and waits until that is ready.
    pub async fn start_service(&self, service: &UserService<'_>) -> Result<()> {
        let home = &self.host.home;
        Config::load(self.host)?;
        home::remove(&home.stop_mark())?;
        service.start().await?;
        let wait = Poll::new(READY);
        while Client::connect(home.dir()).await.is_err() {
            if wait.since.elapsed() > SERVICE_TIMEOUT && lock::holder(home).is_none() {
                let message = format!(
                    "{} did not start the daemon; `rota serve` shows why",
                    service.manager()
                );
                return Err(Error::new(Code::Unavailable, message));
            }
            wait.pause().await?;
        }
        Ok(())
    }

    /// Ends the daemon and waits until it is gone. Returns whether one was running.
    pub async fn stop(&self) -> Result<bool> {
        let home = &self.host.home;
        let was_running = signal(home, Signal::TERM)?;
        let wait = Poll::new("the daemon to stop");
        while lock::holder(home).is_some() {
            wait.pause().await?;
        }
        Ok(was_running)
    }

    /// Stops the daemon, and keeps other commands from starting it.
    pub async fn stop_until_started(&self) -> Result<bool> {
        // On a full disk the mark may fail, and the daemon must still stop.
        let was_running = self.stop().await?;
        let mark = self.host.home.stop_mark();
        home::private().open(&mark).map_err(cannot("write", &mark))?;
        Ok(was_running)
    }

    pub async fn restart(&self) -> Result<()> {
        // A daemon that runs on its last good configuration could not start again.
        Config::load(self.host)?;
        self.stop().await?;
        self.start().await.map(drop)
    }

    fn spawn(&self) -> Result<Child> {
        let (home, executable) = (&self.host.home, host::executable()?);
        let program = Program {
            command: executable.display().to_string(),
            args: ["serve", "--detached", "--json"].map(String::from).into(),
            env: variables::for_detached(self.host, &Config::load(self.host)?.variables),
            dir: Some(home.dir().to_owned()),
        };
        let path = home.daemon_output();
        let output = home::private().truncate(true).open(&path).map_err(cannot("open", &path))?;
        spawn_daemon(&program, output).map_err(cannot("start", &executable))
    }
}

/// Has the daemon read its configuration again, and returns its status from after that.
pub async fn reload(home: &Home) -> Result<HealthReply> {
    let reloads = |status: &HealthReply| status.daemon.as_ref().map(|daemon| daemon.reloads);
    let daemon = Client::connect(home.dir()).await.map_err(|_| {
        Error::new(Code::Unavailable, "the daemon is not running; start it with `rota start`")
    })?;
    let before = reloads(&status_of(&daemon).await?);
    signal(home, Signal::HUP)?;
    let wait = Poll::new("the daemon to reload");
    loop {
        let status = status_of(&daemon).await?;
        if reloads(&status) != before {
            return Ok(status);
        }
        wait.pause().await?;
    }
}

/// Returns whether there was a daemon to signal.
fn signal(home: &Home, signal: Signal) -> Result<bool> {
    let Some(holder) = lock::holder(home) else { return Ok(false) };
    let refused =
        |why: String| Error::new(Code::Unavailable, format!("cannot signal the daemon: {why}"));
    let pid = holder.pid.ok_or_else(|| refused("it runs in another container".into()))?;
    match kill_process(pid, signal) {
        Ok(()) | Err(rustix::io::Errno::SRCH) => Ok(true),
        Err(error) => Err(refused(error.to_string())),
    }
}

fn start_error(home: &Home, exit: ExitStatus) -> Error {
    #[derive(Deserialize)]
    struct Refusal {
        error: Error,
    }
    let path = home.daemon_output();
    let output = read_text(&path).unwrap_or_default();
    let cause = match serde_json::from_str::<Refusal>(&output) {
        Ok(refusal) => refusal.error.message,
        // On a full disk the daemon could write its reason neither here nor to its log.
        Err(_) => match home::private().append(true).open(&path).and_then(|mut it| writeln!(it)) {
            Ok(()) => format!("it ended with {exit}; see {}", home.daemon_log().display()),
            Err(error) => {
                format!("{}; check that its disk has space", cannot("write", &path)(error))
            }
        },
    };
    Error::new(Code::Unavailable, format!("the daemon did not start: {cause}"))
}

/// A bounded wait for something that can only be polled.
struct Poll {
    what: &'static str,
    since: Instant,
}

impl Poll {
    fn new(what: &'static str) -> Self {
        Self { what, since: Instant::now() }
    }

    async fn pause(&self) -> Result<()> {
        let waited = self.since.elapsed();
        if waited > TIMEOUT {
            return Err(Error::new(Code::Timeout, format!("gave up waiting for {}", self.what)));
        }
        sleep((waited / 10).clamp(Duration::from_millis(1), Duration::from_millis(50))).await;
        Ok(())
    }
}
