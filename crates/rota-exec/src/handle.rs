//! The daemon's handle on one supervised tree of processes.

use std::io;
use std::pin::pin;
use std::time::Duration;

use rota_core::ports::{Exit, StartFault};
use tokio::io::AsyncWriteExt;
use tokio::process::Child;
use tokio::sync::{oneshot, watch};

use crate::confine::ProtectedFiles;
use crate::protocol::{self, Report, SpawnRequest, TreeExit};
use crate::shortage::{is_shortage, start_fault};
use crate::supervision::temp;
use crate::supervisor_process::{Streams, SupervisorProcess};
use crate::{Host, command, container};

/// Far longer than a supervisor needs to start or to stop, even on a busy machine.
const SUPERVISOR_TIMEOUT: Duration = Duration::from_secs(30);

/// Dropping it ends the supervised tree.
pub(crate) struct SupervisorHandle {
    /// The process from which all of the program's descend.
    pub supervisor_id: Option<i32>,
    /// Dropping this asks for the stop.
    stop: Option<oneshot::Sender<()>>,
    exit: watch::Receiver<Option<TreeExit>>,
}

impl SupervisorHandle {
    pub async fn launch(host: &Host, request: SpawnRequest) -> Result<(Self, Streams), StartFault> {
        let (is_container, is_shared) =
            (request.container.is_some(), request.may_share_supervisor());
        let pulling = if is_container { container::START_TIMEOUT } else { Duration::ZERO };
        let started =
            tokio::time::timeout(SUPERVISOR_TIMEOUT + pulling, start(host, &request, is_shared));
        let (mut process, streams, group) = started.await.map_err(|_| unanswered(host))??;
        let supervisor_id =
            if is_container { Some(group) } else { process.child.id().map(u32::cast_signed) };
        let ((stop, stopped), (ended, exit)) = (oneshot::channel(), watch::channel(None));
        let idle = host.idle_supervisors.clone();
        tokio::spawn(async move {
            let (exit, is_idle) = follow(&mut process, stopped, group, (request, is_shared)).await;
            ended.send_replace(Some(exit));
            if is_idle {
                idle.keep(process).await;
            }
        });
        Ok((Self { supervisor_id, stop: Some(stop), exit }, streams))
    }

    /// Waits until the tree has ended. Safe to cancel, and to call again.
    pub async fn exit(&mut self) -> Exit {
        let exit = self.exit.wait_for(Option::is_some).await;
        exit.ok().and_then(|end| Some(end.as_ref()?.exit)).unwrap_or(Exit::Lost)
    }

    pub fn left_processes(&self) -> bool {
        self.exit.borrow().as_ref().is_some_and(|end| end.left_processes)
    }

    pub fn withheld(&self) -> Vec<String> {
        self.exit.borrow().iter().flat_map(|end| end.withheld.clone()).collect()
    }

    pub fn written(&self) -> Vec<std::path::PathBuf> {
        self.exit.borrow().iter().flat_map(|end| end.written.clone()).collect()
    }

    pub async fn stop(&mut self) {
        self.stop = None;
        if tokio::time::timeout(SUPERVISOR_TIMEOUT, self.exit()).await.is_err() {
            tracing::warn!("a stopped job still has processes; its supervisor keeps killing them");
        }
    }
}

/// Returns the program's process group too.
async fn start(
    host: &Host,
    request: &SpawnRequest,
    is_shared: bool,
) -> Result<(SupervisorProcess, Streams, i32), StartFault> {
    let fault = |error| start_fault(&error, cannot_start(host, &error));
    let (mut process, sent) = loop {
        let idle = is_shared.then(|| host.idle_supervisors.take()).flatten();
        let is_new = idle.is_none();
        let spawn = || SupervisorProcess::spawn(&host.supervisor, &host.supervisor_args);
        let mut process = idle.map_or_else(spawn, Ok).map_err(fault)?;
        match send(&mut process, request).await {
            Err(error) if is_shortage(&error) => return Err(fault(error)),
            // Somebody has ended it while it waited.
            Err(_) if !is_new => {}
            sent => break (process, sent),
        }
    };
    if let Ok(streams) = sent {
        match protocol::receive(&mut process.reports).await {
            Ok(Report::Started { group }) => return Ok((process, streams, group)),
            Ok(Report::Refused(fault)) => return Err(fault),
            _ => {}
        }
    }
    Err(match failed_to_set_up(&mut process.child).await {
        true => StartFault::Shortage(cannot_start(host, "it could not set itself up")),
        false => unanswered(host),
    })
}

/// After an error the request has not arrived whole, so nothing has started.
async fn send(process: &mut SupervisorProcess, request: &SpawnRequest) -> io::Result<Streams> {
    let streams = process.open_streams()?;
    protocol::send(&mut process.requests, request).await.map(|()| streams)
}

fn unanswered(host: &Host) -> StartFault {
    StartFault::Refused(cannot_start(host, "it did not answer"))
}

fn cannot_start(host: &Host, cause: impl std::fmt::Display) -> String {
    let program = host.supervisor.display();
    format!(
        "cannot start the supervisor {program}: {cause}; if rota was moved or upgraded, restart it"
    )
}

/// A supervisor, or the loader before it, ends with these statuses only before the program starts.
async fn failed_to_set_up(supervisor: &mut Child) -> bool {
    supervisor.wait().await.is_ok_and(|status| matches!(status.code(), Some(1 | 127)))
}

/// Waits for the last report. If the supervisor dies without one, cleans up in its place. Also returns
/// whether the supervisor can take another job.
async fn follow(
    process: &mut SupervisorProcess,
    stopped: oneshot::Receiver<()>,
    group: i32,
    (request, is_shared): (SpawnRequest, bool),
) -> (TreeExit, bool) {
    let mut last = pin!(protocol::receive(&mut process.reports));
    let last = tokio::select! {
        last = &mut last => match last {
            Ok(Report::Ended(exit)) if is_shared => return (exit, true),
            last => last,
        },
        _ = stopped => {
            _ = process.requests.shutdown().await;
            last.await
        }
    };
    let exit = if let Ok(Report::Ended(exit)) = last {
        exit
    } else {
        command::kill_group(group);
        let clean_up = move || {
            request.temp.iter().for_each(|folder| temp::remove(&folder.path));
            request.protected_files.iter().flat_map(ProtectedFiles::withhold_new).collect()
        };
        let withheld = tokio::task::spawn_blocking(clean_up).await;
        let withheld =
            withheld.unwrap_or_else(|_| vec!["the search for them was interrupted".into()]);
        TreeExit { withheld, ..Exit::Lost.into() }
    };
    _ = process.requests.shutdown().await;
    _ = process.child.wait().await;
    (exit, false)
}
