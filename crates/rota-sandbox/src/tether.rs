//! The daemon's hold on one supervisor.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Duration;

use rota_core::ports::{Exit, SandboxFault};
use rustix::process::{Pid, Signal};
use tokio::io::BufReader;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::process::Child;
use tokio::sync::watch;

use crate::protocol::{self, Order, Report};
use crate::supervise::temp;
use crate::{Host, command};

/// Far longer than a supervisor needs to start or to stop, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(30);

/// Dropping it ends the supervised tree.
pub(crate) struct Tether {
    pub supervisor_id: Option<i32>,
    line: Option<OwnedWriteHalf>,
    exit: watch::Receiver<Option<Exit>>,
}

/// The supervised program's standard streams.
pub(crate) struct Streams {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

impl Tether {
    pub async fn launch(host: &Host, order: Order) -> Result<(Tether, Streams), SandboxFault> {
        let fault = |cause: &dyn std::fmt::Display| {
            SandboxFault(format!(
                "cannot start the supervisor {}: {cause}; if rota was moved or upgraded, restart it",
                host.supervisor.display()
            ))
        };
        let (child, socket, streams) = spawn(host).map_err(|error| fault(&error))?;
        let (reports, mut line) = socket.into_split();
        let mut reports = BufReader::new(reports);
        let answer = tokio::time::timeout(PATIENCE, async {
            protocol::send(&mut line, &order).await?;
            protocol::receive(&mut reports).await
        });
        let group = match answer.await {
            Ok(Ok(Report::Started { group })) => group,
            Ok(Ok(Report::Refused(why))) => return Err(SandboxFault(why)),
            _ => return Err(fault(&"it did not answer")),
        };
        let supervisor_id = child.id().map(u32::cast_signed);
        let (ended, exit) = watch::channel(None);
        tokio::spawn(async move {
            let temp = order.temp.map(|temp| temp.path);
            ended.send_replace(Some(follow(child, reports, group, temp).await));
        });
        Ok((Tether { supervisor_id, line: Some(line), exit }, streams))
    }

    /// Waits until the tree has ended. Safe to cancel, and to call again.
    pub async fn exit(&mut self) -> Exit {
        let exit = self.exit.wait_for(Option::is_some).await;
        exit.ok().and_then(|exit| *exit).unwrap_or(Exit::Lost)
    }

    pub async fn stop(&mut self) {
        self.line = None;
        if tokio::time::timeout(PATIENCE, self.exit()).await.is_err() {
            tracing::warn!("a stopped job still has processes; its supervisor keeps killing them");
        }
    }
}

fn spawn(host: &Host) -> io::Result<(Child, UnixStream, Streams)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    let (their_stdin, stdin) = io::pipe()?;
    let (stdout, their_stdout) = io::pipe()?;
    let (stderr, their_stderr) = io::pipe()?;
    protocol::send_descriptor(&ours, their_stdin)?;
    ours.set_nonblocking(true)?;
    let streams = Streams {
        stdin: pipe::Sender::from_owned_fd(stdin.into())?,
        stdout: pipe::Receiver::from_owned_fd(stdout.into())?,
        stderr: pipe::Receiver::from_owned_fd(stderr.into())?,
    };
    let child = tokio::process::Command::from(command::isolated(&host.supervisor))
        .args(&host.supervisor_args)
        .stdin(OwnedFd::from(theirs))
        .stdout(their_stdout)
        .stderr(their_stderr)
        .spawn()?;
    Ok((child, UnixStream::from_std(ours)?, streams))
}

/// Waits for the last report. If the supervisor dies without one, tidies up in its place.
async fn follow(
    mut supervisor: Child,
    mut reports: BufReader<OwnedReadHalf>,
    group: i32,
    temp: Option<PathBuf>,
) -> Exit {
    let exit = if let Ok(Report::Ended(exit)) = protocol::receive(&mut reports).await {
        exit
    } else {
        if let Some(group) = Pid::from_raw(group) {
            _ = rustix::process::kill_process_group(group, Signal::KILL);
        }
        if let Some(dir) = temp {
            _ = tokio::task::spawn_blocking(move || temp::remove(&dir)).await;
        }
        Exit::Lost
    };
    _ = supervisor.wait().await;
    exit
}
