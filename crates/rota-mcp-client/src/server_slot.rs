//! One configured server, and whichever connection serves it at present.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use rota_core::ports::ServerTool;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::connection::{CallPermit, Connection};
use super::fault::Fault;
use super::handshake::Connector;
use super::{Transport, lock};

/// How long a failed attempt answers for later callers. Any shorter, and a broken server is
/// started over and over; any longer, and a repaired one stays missing.
const BACK_OFF: Duration = Duration::from_secs(2);

/// How many connections a call waits on. Each that it loses was retired by some other call.
const MAX_CONNECTIONS_PER_CALL: usize = 64;

/// Runs as a task of its own, so that it goes on when a caller gives up.
type Attempt = Shared<BoxFuture<'static, Result<Arc<Connection>, (Fault, Instant)>>>;

pub(super) struct ServerSlot {
    pub connector: Arc<Connector>,
    attempt: Mutex<Option<Attempt>>,
    /// Whether the last attempt got no answer in all its time.
    has_hung: Arc<AtomicBool>,
    removed: CancellationToken,
}

impl ServerSlot {
    pub fn new(connector: Connector) -> Self {
        let connector = Arc::new(connector);
        let (attempt, has_hung, removed) = Default::default();
        Self { connector, attempt, has_hung, removed }
    }

    /// Turns away all who are waiting. Calls that were sent keep their connection alive.
    pub fn remove(&self) {
        self.removed.cancel();
    }

    /// A program that has hung is not waited for again, or it would hold up every run.
    pub async fn wait_for_start(&self) {
        let is_program = matches!(self.connector.config.transport, Transport::Stdio(_));
        if is_program && !self.has_hung.load(Ordering::Relaxed) {
            // The attempt keeps its fault for whoever asks for the tools next.
            let _ = self.unless_removed(self.connection()).await;
        }
    }

    pub async fn tools(&self) -> Result<Vec<ServerTool>, Fault> {
        self.unless_removed(self.on_live_connection(|live| async move { live.tools().await })).await
    }

    /// A connection that is believed to be alive, and the right to send one call on it.
    pub async fn permit(&self) -> Result<CallPermit, Fault> {
        self.unless_removed(async {
            for _ in 0..MAX_CONNECTIONS_PER_CALL {
                let probed =
                    |live: Arc<Connection>| async move { live.probe().await.map(|()| live) };
                if let Some(permit) = self.on_live_connection(probed).await?.permit().await {
                    return Ok(permit);
                }
            }
            Err(Fault::Closed)
        })
        .await
    }

    /// Does `read`, and once more on a new connection if the last one proves to have gone stale.
    async fn on_live_connection<T, F>(
        &self,
        read: impl Fn(Arc<Connection>) -> F,
    ) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        match read(self.connection().await?).await {
            Err(fault) if !matches!(fault, Fault::TimedOut(_) | Fault::RateLimited) => {
                read(self.connection().await?).await
            }
            result => result,
        }
    }

    async fn unless_removed<T>(
        &self,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        tokio::select! {
            biased;
            () = self.removed.cancelled() => Err(Fault::Removed),
            result = work => result,
        }
    }

    async fn connection(&self) -> Result<Arc<Connection>, Fault> {
        let attempt = {
            let mut slot = lock(&self.attempt);
            slot.take_if(|attempt| is_stale(attempt));
            slot.get_or_insert_with(|| self.start_attempt()).clone()
        };
        attempt.await.map_err(|(fault, _)| fault)
    }

    fn start_attempt(&self) -> Attempt {
        let (connector, has_hung) = (self.connector.clone(), self.has_hung.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let connected = connector.connect().await;
            has_hung.store(matches!(connected, Err(Fault::TimedOut(_))), Ordering::Relaxed);
            connected.map(Arc::new).map_err(|fault| {
                tracing::warn!("MCP server {} {fault}", connector.name);
                (fault, Instant::now())
            })
        }));
        task.map(|ended| ended.unwrap_or_else(|_| Err((Fault::Closed, Instant::now()))))
            .boxed()
            .shared()
    }
}

fn is_stale(attempt: &Attempt) -> bool {
    match attempt.clone().now_or_never() {
        None => false,
        Some(Ok(connection)) => connection.is_retired(),
        Some(Err((_, failed_at))) => failed_at.elapsed() >= BACK_OFF,
    }
}
