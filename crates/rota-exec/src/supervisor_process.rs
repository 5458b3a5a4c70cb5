//! One supervising process, as the daemon sees it, and those that wait for another job.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::io::BufReader;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::process::Child;
use tokio::time::Instant;

use crate::{command, descriptor};

/// How long a supervisor waits for another job. Starting one costs more than a short script does,
/// and keeping one costs a few megabytes.
const IDLE_TIME: Duration = Duration::from_millis(250);

/// An older supervisor takes no further job, since what it has learnt of the system may be outdated.
const MAX_AGE: Duration = Duration::from_secs(10);

/// Dropping it has the process end its tree and then itself.
pub(crate) struct SupervisorProcess {
    pub child: Child,
    pub reports: BufReader<OwnedReadHalf>,
    pub requests: OwnedWriteHalf,
    started_at: Instant,
}

/// The supervised program's standard streams.
pub(crate) struct Streams {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

impl SupervisorProcess {
    pub fn spawn(program: &Path, args: &[String]) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let (reports, requests) = UnixStream::from_std(ours)?.into_split();
        let child = tokio::process::Command::from(command::supervisor(program))
            .arg0("rota")
            .args(args)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { child, reports: BufReader::new(reports), requests, started_at: Instant::now() })
    }

    /// Gives the supervisor its ends of the next program's streams.
    pub fn open_streams(&self) -> io::Result<Streams> {
        let (stdin, their_stdin) = pipe::pipe()?;
        let (their_stdout, stdout) = pipe::pipe()?;
        let (their_stderr, stderr) = pipe::pipe()?;
        descriptor::send(self.requests.as_ref(), their_stdin.into_blocking_fd()?)?;
        descriptor::send(self.requests.as_ref(), their_stdout.into_blocking_fd()?)?;
        descriptor::send(self.requests.as_ref(), their_stderr.into_blocking_fd()?)?;
        Ok(Streams { stdin, stdout, stderr })
    }
}

/// The supervisors whose last job has just ended, each with the time of that, the latest last.
/// Clones share one list, which is never longer than the number of jobs that ran at once.
#[derive(Clone, Default)]
pub struct IdleSupervisors(Arc<Mutex<Vec<(Instant, SupervisorProcess)>>>);

impl IdleSupervisors {
    pub(crate) fn take(&self) -> Option<SupervisorProcess> {
        Some(self.list().pop()?.1)
    }

    /// Offers `process` to other jobs, and ends it if none has taken it in time.
    pub(crate) async fn keep(&self, process: SupervisorProcess) {
        let now = Instant::now();
        if now - process.started_at < MAX_AGE {
            self.list().push((now, process));
            tokio::time::sleep_until(now + IDLE_TIME).await;
            self.list().retain(|(since, _)| *since > now);
        }
    }

    fn list(&self) -> MutexGuard<'_, Vec<(Instant, SupervisorProcess)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
