//! The supervising process: it starts one program at a time, watches its tree, and leaves nothing behind.

mod limits;
pub(crate) mod temp;
mod tree;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use rota_core::ports::{Exit, Limits, StartFault};
use rustix::fs::Mode;
use rustix::process::{Resource, getrlimit, setrlimit, umask};
use rustix::stdio::{dup2_stderr, dup2_stdout};
use tokio::io::{AsyncReadExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::Instant;

use crate::confine::{self, ProtectedFiles, WriteLog};
use crate::container::guest;
use crate::container::keeper::Keeper;
use crate::descriptor;
use crate::protocol::{self, Commands, Report, SpawnRequest, TreeExit};
use crate::shortage::{cannot, start_fault};
use temp::PrivateFolder;
use tree::Tree;

/// How often the tree is measured. Longer lets a job overshoot its limits by more; shorter costs CPU.
const TICK: Duration = Duration::from_millis(50);
/// The time between `SIGTERM` and `SIGKILL`, enough to remove a lock file.
const GRACE: Duration = Duration::from_millis(500);
/// How long helpers that are already on their way out, such as a `tee`, get to end by themselves.
const EXIT_GRACE: Duration = Duration::from_millis(500);

/// Serves one request after another, until the daemon closes the socket or a signal comes.
pub(crate) async fn serve() -> io::Result<()> {
    let mut daemon = Requester::new(io::stdin().as_fd().try_clone_to_owned()?.into())?;
    let null = File::options().write(true).open("/dev/null")?;
    let (own_mask, own_limit) = (umask(Mode::empty()), getrlimit(Resource::Nofile));
    loop {
        // A broker changes these two while it serves a job.
        umask(own_mask);
        _ = setrlimit(Resource::Nofile, own_limit);
        let socket = daemon.socket.get_ref();
        let receive = || socket.async_io(Interest::READABLE, || descriptor::receive(socket));
        // A failure tells the daemon that nothing has started.
        let stdin = tokio::select! {
            biased;
            () = daemon.signals.wait() => return Err(io::ErrorKind::Interrupted.into()),
            stdin = receive() => match stdin {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
                stdin => stdin?,
            },
        };
        dup2_stdout(receive().await?)?;
        dup2_stderr(receive().await?)?;
        let mut request: SpawnRequest = protocol::receive(&mut daemon.socket).await?;
        let is_shared = request.may_share_supervisor();
        let last = match request.container.take() {
            Some(commands) => daemon.keep(commands, request, stdin).await,
            None => daemon.run(request, [stdin.into(), Stdio::inherit(), Stdio::inherit()]).await?,
        };
        if is_shared {
            confine::wait_for_broker();
        }
        // The daemon reads the job's output until nobody has it open.
        _ = (dup2_stdout(&null), dup2_stderr(&null));
        daemon.report(&last).await;
    }
}

pub(crate) async fn serve_in_container() -> io::Result<()> {
    let (socket, streams, port) = guest::connect()?;
    let mut keeper = Requester::new(socket)?;
    let mut request = protocol::receive(&mut keeper.socket).await?;
    guest::add_image(&mut request)?;
    if let Some(outside) = request.proxy_port {
        guest::move_proxy(&mut request, outside, port);
    }
    let last = keeper.run(request, streams.map(Stdio::from)).await?;
    keeper.report(&last).await;
    Ok(())
}

/// The daemon, or a container's keeper.
struct Requester {
    socket: BufReader<UnixStream>,
    signals: StopSignals,
}

impl Requester {
    fn new(socket: std::os::unix::net::UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let socket = BufReader::new(UnixStream::from_std(socket)?);
        Ok(Self { socket, signals: StopSignals::catch()? })
    }

    /// If it is gone already, watching finds that out and still cleans up.
    async fn report(&mut self, report: &Report) {
        _ = protocol::send(&mut self.socket, report).await;
    }

    async fn stop(&mut self) {
        tokio::select! {
            _ = self.socket.read_u8() => {}
            () = self.signals.wait() => {}
        }
    }

    async fn run(&mut self, request: SpawnRequest, streams: [Stdio; 3]) -> io::Result<Report> {
        let child_ended = signal(SignalKind::child())?;
        Ok(match Running::start(request, streams) {
            Err(fault) => Report::Refused(fault),
            Ok(running) => {
                self.report(&Report::Started { group: running.group() }).await;
                Report::Ended(running.watch(child_ended, self.stop()).await)
            }
        })
    }

    async fn keep(
        &mut self,
        commands: Commands,
        mut request: SpawnRequest,
        stdin: OwnedFd,
    ) -> Report {
        let kept = async {
            let unplaced = || StartFault::Refused("a container needs a private folder".into());
            let temp = PrivateFolder::create(request.temp.take().ok_or_else(unplaced)?)?;
            let (keeper, group) =
                Keeper::start(commands, request, (temp.path(), stdin), self.stop()).await?;
            self.report(&Report::Started { group }).await;
            Ok(keeper.watch(self.stop()).await)
        };
        kept.await.map_or_else(Report::Refused, Report::Ended)
    }
}

pub(crate) struct StopSignals {
    signals: [Signal; 3],
    has_come: bool,
}

impl StopSignals {
    pub fn catch() -> io::Result<Self> {
        let kinds = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()];
        let [terminate, interrupt, hangup] = kinds.map(signal);
        Ok(Self { signals: [terminate?, interrupt?, hangup?], has_come: false })
    }

    /// Returns at once if one has come before.
    pub async fn wait(&mut self) {
        let [terminate, interrupt, hangup] = &mut self.signals;
        tokio::select! {
            () = async {}, if self.has_come => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
        }
        self.has_come = true;
    }
}

/// The time until the next measurement. Without `/proc` each one starts `ps`, so they grow rarer
/// with the tree's age, and most of all for a server, which has no limits and is mostly idle.
fn pause(age: Duration, has_limits: bool) -> Duration {
    if cfg!(target_os = "linux") {
        return TICK;
    }
    (age / 10).clamp(TICK, Duration::from_secs(if has_limits { 1 } else { 10 }))
}

pub(crate) struct Running {
    tree: Tree,
    limits: Option<Limits>,
    protected_files: Option<ProtectedFiles>,
    write_log: Option<WriteLog>,
    _temp: Option<PrivateFolder>,
}

impl Running {
    pub fn start(spawn_request: SpawnRequest, streams: [Stdio; 3]) -> Result<Self, StartFault> {
        let SpawnRequest {
            program,
            temp,
            limits,
            grants,
            proxy_port,
            hidden_home,
            protected_files,
            container: _,
        } = spawn_request;
        let temp = temp.map(PrivateFolder::create).transpose()?;
        let mut command = match (&grants, proxy_port) {
            (Some(grants), _) => confine::command(grants, &program)?,
            (None, Some(port)) => confine::command_behind_proxy(port, &program)
                .map_err(cannot("keep the job to its hosts"))?,
            (None, None) => program.to_command(),
        };
        if let Some(home) = hidden_home {
            confine::hide_home(&mut command, &home).map_err(cannot("hide rota's home"))?;
        }
        let [stdin, stdout, stderr] = streams;
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        #[expect(unsafe_code, reason = "limits must bind the child and not its supervisor")]
        // SAFETY: the closure makes only system calls, so it is safe between `fork` and `exec`.
        unsafe {
            command.pre_exec(move || limits.as_ref().map_or(Ok(()), limits::impose));
        }
        let tree = Tree::spawn(command).map_err(|error| {
            // The error does not say whether it was the confinement that failed, and a trial does.
            let refusal = grants.as_ref().and_then(|_| confine::check().err());
            refusal.unwrap_or_else(|| start_fault(&error, program.start_fault(&error).0))
        })?;
        if limits.is_some() {
            limits::raise_oom_score(tree.group());
        }
        let write_log = grants.and_then(|grants| grants.write_log);
        Ok(Self { tree, limits, protected_files, write_log, _temp: temp })
    }

    pub fn group(&self) -> i32 {
        self.tree.group()
    }

    /// Returns once nothing of the job is left.
    pub async fn watch(
        mut self,
        mut child_ended: Signal,
        stop: impl Future<Output = ()>,
    ) -> TreeExit {
        tokio::pin!(stop);
        // Only Linux keeps orphans in the tree. Elsewhere they must be seen before they leave it.
        let keeps_orphans = cfg!(target_os = "linux");
        let measures = self.limits.is_some() || !keeps_orphans;
        // The first measurement reads every process of the machine, which a quick job is spared.
        let started = Instant::now();
        let mut next = if keeps_orphans { started + TICK } else { started };
        while self.tree.exit().is_none() {
            tokio::select! {
                _ = child_ended.recv() => { self.tree.reap(); }
                () = tokio::time::sleep_until(next), if measures => {
                    next = Instant::now() + pause(started.elapsed(), self.limits.is_some());
                    let usage = self.tree.measure();
                    if let Some(limit) = self.limits.and_then(|limits| limits::exceeded(&limits, &usage)) {
                        self.tree.end(Duration::ZERO).await;
                        return self.ended(Exit::Exceeded(limit), false);
                    }
                }
                () = &mut stop => break,
            }
        }
        let is_finished_job = self.limits.is_some() && self.tree.exit().is_some();
        let left_processes = is_finished_job && !self.tree.empties_within(EXIT_GRACE).await;
        self.tree.end(GRACE).await;
        let exit = self.tree.exit().unwrap_or(Exit::Lost);
        let exit = if self.limits.is_some() { limits::explain(exit) } else { exit };
        self.ended(exit, left_processes)
    }

    fn ended(&self, exit: Exit, left_processes: bool) -> TreeExit {
        let withheld = self.protected_files.iter().flat_map(ProtectedFiles::withhold_new).collect();
        let written = self.write_log.iter().flat_map(WriteLog::paths).collect();
        TreeExit { exit, left_processes, withheld, written }
    }
}
