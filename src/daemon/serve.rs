//! The daemon's life, from taking the home to leaving it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use rota_api::ops::DaemonState;
use rota_api::{Code, Error, Result};
use rota_config::home::{self, cannot};
use rota_config::host::Host;
use rota_config::{Config, parse_listen};
use rota_core::ports::Clock;
use rota_engine::Engine;
use rota_schedule::Period;
use rota_store::{Location, Store};
use serde::Serialize;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

use super::home_guard::HomeGuard;
use super::reload::{Loaded, ReloadingService, log_problems, stamps_of};
use super::service::UserService;
use super::variables::digests;
use super::{lock, log, monitor, node, wiring};
use crate::plan_files::Folders;
use crate::process::SystemClock;

const DEFAULT_PORT: u16 = 7682;
/// How often an idle daemon looks for an edit. It also looks before each request and each firing.
const WATCH: Duration = Duration::from_millis(800);
/// How long after the steps' grace the daemon ends, whatever else might hang.
const STOP_MARGIN: Duration = Duration::from_secs(5);

/// Run the daemon in the foreground, with its log on standard error
#[derive(Args)]
#[command(after_help = "Examples:\n  rota serve\n  rota serve --listen 127.0.0.1:9000")]
pub struct ServeOptions {
    /// The address for REST and MCP over HTTP; port 0 takes any free one
    #[arg(long, value_name = "ADDRESS", value_parser = parse_listen)]
    listen: Option<SocketAddr>,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    /// How long steps under way may go on after SIGTERM, such as 5m; 10s by default
    #[arg(long, value_name = "PERIOD")]
    grace: Option<Period>,
    /// Your own supervisor starts it after a reboot, so do not warn that nothing does
    #[arg(long)]
    supervised: bool,
    #[arg(long, hide = true)]
    detached: bool,
    /// Whether the installed service started it
    #[arg(long, hide = true)]
    pub service: bool,
}

/// The content of `daemon.json`.
#[derive(Serialize)]
pub struct DaemonRecord {
    pub url: String,
    pub pid: u32,
}

/// Runs the daemon until a signal ends it. Once it has called `ready`, it fails only if it loses its
/// home.
pub async fn serve(
    host: Host,
    options: ServeOptions,
    ready: impl FnOnce(&DaemonRecord),
) -> Result<()> {
    let home = host.home.clone();
    // Commands signal whoever holds the lock, so the handlers come first.
    let mut stop = [catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?];
    let mut hangup = catch(SignalKind::hangup())?;
    home.prepare()?;
    lock::take(&home)?;
    let mut guard = HomeGuard::default();
    guard.add(home.daemon_lock())?;
    home::remove(&home.daemon_record())?;
    let is_in_background = options.detached || options.service;
    log::start(options.log_level, is_in_background.then(|| home.daemon_log()))?;
    rota_exec::release_large_blocks();

    let Started { reloading, store, guard, http, record } = tokio::select! {
        started = start(host, &options, guard) => started?,
        () = either(&mut stop) => return Err(Error::new(Code::Unavailable, "stopped while starting")),
    };
    let socket = rota_api::socket::bind(home.dir()).map_err(cannot("listen in", home.dir()))?;
    home::remove(&home.stop_mark())?;
    home::replace(&home.daemon_record(), &json!(record).to_string())?;
    tracing::info!(
        url = record.url,
        pid = record.pid,
        version = env!("CARGO_PKG_VERSION"),
        "ready"
    );
    ready(&record);

    let shutdown = CancellationToken::new();
    let grace = options.grace.map_or(Engine::GRACE, Period::get);
    let work = async {
        tokio::join!(
            reloading.engine.run_with_grace(shutdown.clone(), grace),
            rota_server::serve_socket(socket, reloading.clone(), shutdown.clone()),
            rota_server::serve_http(http, reloading.clone(), shutdown.clone()),
        );
        if let Err(error) = store.checkpoint().await {
            tracing::warn!(%error, "the latest changes are still in store.db-wal");
        }
    };
    let control = async {
        tokio::select! {
            () = either(&mut stop) => {}
            () = watch(&reloading, &mut hangup) => {}
            () = monitor::watch_health(&reloading) => {}
        }
        tracing::info!("stopping");
        shutdown.cancel();
        _ = tokio::time::timeout(grace + STOP_MARGIN, either(&mut stop)).await;
        tracing::warn!("not waiting for unfinished steps; their runs resume at the next start");
    };
    tokio::select! {
        () = work => {}
        () = control => {}
        _ = guard.lost() => {}
    }
    // The record may be another daemon's by now.
    guard.check().inspect_err(|error| tracing::error!(%error, "the daemon has lost its home"))?;
    _ = home::remove(&home.daemon_record());
    tracing::info!("stopped");
    Ok(())
}

struct Started {
    reloading: Arc<ReloadingService>,
    store: Store,
    guard: Arc<HomeGuard>,
    http: TcpListener,
    record: DaemonRecord,
}

async fn start(host: Host, options: &ServeOptions, mut guard: HomeGuard) -> Result<Started> {
    let stamps = stamps_of(&host.home);
    let mut config = Config::load(&host)?;
    let (node, is_alone) = (node::name(&host.home)?, config.fixed.database.is_none());
    config.setup.settings.node = (!is_alone).then(|| node.clone());
    let (http, url) = listen(options.listen.or(config.fixed.listen)).await?;
    let store = Store::open(config.location(&host)).await?;
    if let Location::Sqlite(path) = config.location(&host) {
        guard.add(path)?;
    }
    let guard = Arc::new(guard);
    let of_store = guard.clone();
    store.guard_with(move || of_store.check());
    let Config { setup, ping, servers, fixed, plugins, variables, problems } = config;
    let (engine, tools) = wiring::engine(&host, store.clone(), setup)?;
    tools.configure(servers);
    engine.listens_at(&url);
    log_problems(&problems);
    let record = DaemonRecord { url, pid: std::process::id() };
    let state = DaemonState {
        pid: record.pid,
        url: record.url.clone(),
        started_at: SystemClock.now(),
        detached: options.detached,
        service: options.service,
        supervised: options.supervised,
        reloads: 0,
        problems,
        variables: digests(&host, variables),
    };
    let folders = Folders::new(node, is_alone, plugins);
    let (service_files, loaded) =
        (UserService::files(&host), Loaded { stamps, ping, state, folders });
    let reloading = Arc::new(ReloadingService {
        host,
        engine,
        tools,
        fixed,
        service_files,
        loaded: loaded.into(),
    });
    reloading.engine.watched_by(Arc::<ReloadingService>::downgrade(&reloading));
    // Before any run starts, since a file may have gone while the daemon was down.
    reloading.refresh().await;
    super::boot::start_reboot_plans(&reloading.host, &reloading.engine).await;
    Ok(Started { reloading, store, guard, http, record })
}

/// The listener, and the URL at which this machine reaches it.
async fn listen(wanted: Option<SocketAddr>) -> Result<(TcpListener, String)> {
    let first = wanted.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
    let bind = async {
        let listener = match TcpListener::bind(first).await {
            // Another home's daemon has the usual port.
            Err(error) if wanted.is_none() && error.kind() == io::ErrorKind::AddrInUse => {
                TcpListener::bind((first.ip(), 0)).await?
            }
            bound => bound?,
        };
        io::Result::Ok((listener.local_addr()?, listener))
    };
    let (mut address, listener) = bind.await.map_err(|error| {
        let advice = "choose another address with `listen` or --listen";
        Error::new(Code::Unavailable, format!("cannot listen on {first}: {error}; {advice}"))
    })?;
    if !address.ip().is_loopback() {
        tracing::warn!(%address, "other machines can connect, and tokens travel unencrypted");
    }
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok((listener, format!("http://{address}")))
}

async fn watch(reloading: &ReloadingService, hangup: &mut Signal) {
    loop {
        match tokio::time::timeout(WATCH, hangup.recv()).await {
            Ok(_) => reloading.reload().await,
            Err(_) => reloading.refresh().await,
        }
    }
}

fn catch(kind: SignalKind) -> Result<Signal> {
    signal(kind)
        .map_err(|error| Error::new(Code::InternalError, format!("cannot catch signals: {error}")))
}

async fn either([one, other]: &mut [Signal; 2]) {
    tokio::select! {
        _ = one.recv() => {}
        _ = other.recv() => {}
    }
}
