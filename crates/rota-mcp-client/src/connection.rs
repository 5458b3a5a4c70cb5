//! A connection whose handshake is done.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::SubscriptionFilter;
use rmcp::service::{ClientCacheConfig, Peer, RunningService};
use rota_core::ports::ServerTool;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::fault::Fault;
use super::handler::Handler;
use super::transport::ConnectionState;
use super::{ServerConfig, Transport, lock};

/// How long an HTTP server's last answer stands as proof that it still knows this client.
const PROBE_INTERVAL: Duration = Duration::from_secs(30);

/// How long a call queues behind one that waits for input, before it takes a new connection.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Connection {
    pub service: RunningService<RoleClient, Handler>,
    pub state: Arc<ConnectionState>,
    pub is_legacy: bool,
    over_http: bool,
    /// Set where calls must go one at a time, so that a request for sampling has one owner.
    one_at_a_time: Option<Arc<Semaphore>>,
    last_success: Mutex<Option<Instant>>,
    _subscription: Option<AbortOnDropHandle<()>>,
}

/// The right to send one call.
pub(super) struct CallPermit {
    pub connection: Arc<Connection>,
    pub exclusive: Option<OwnedSemaphorePermit>,
}

impl Connection {
    pub async fn new(
        service: RunningService<RoleClient, Handler>,
        state: Arc<ConnectionState>,
        config: &ServerConfig,
    ) -> Self {
        // rmcp's cache would go on listing the tools of a server that is gone.
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let info = service.peer_info();
        let is_legacy = info.as_ref().is_none_or(|info| info.protocol_version.has_initialize());
        let announces_changes =
            info.and_then(|info| info.capabilities.tools.as_ref()?.list_changed) == Some(true);
        let subscription = (announces_changes && !is_legacy)
            .then(|| AbortOnDropHandle::new(tokio::spawn(subscribe(service.peer().clone()))));
        Self {
            service,
            state,
            is_legacy,
            over_http: matches!(config.transport, Transport::Http { .. }),
            one_at_a_time: (is_legacy && config.sampling).then(|| Arc::new(Semaphore::new(1))),
            last_success: Mutex::default(),
            _subscription: subscription,
        }
    }

    pub fn is_retired(&self) -> bool {
        self.state.retired.is_cancelled()
    }

    pub async fn tools(&self) -> Result<Vec<ServerTool>, Fault> {
        let listed = self.state.tool_cache.get(self.service.peer()).await;
        match &listed {
            Ok(listing) => self.succeeded_at(listing.fetched_at),
            Err(Fault::RateLimited) => {}
            Err(_) => self.state.retired.cancel(),
        }
        Ok(listed?.tools)
    }

    /// Lets a harmless request find out that a session or a token has expired, since a call cannot
    /// be sent twice. The list also tells rmcp which arguments a server wants as headers.
    pub async fn probe(&self) -> Result<(), Fault> {
        let proven = lock(&self.last_success).is_some_and(|at| at.elapsed() < PROBE_INTERVAL);
        if self.over_http && !proven {
            self.state.tool_cache.invalidate();
            self.tools().await?;
        }
        Ok(())
    }

    pub fn succeeded_at(&self, at: Instant) {
        let mut last = lock(&self.last_success);
        *last = (*last).max(Some(at));
    }

    /// Makes the next user find out for itself whether the server is still there.
    pub fn require_probe(&self) {
        *lock(&self.last_success) = None;
        self.state.tool_cache.invalidate();
    }

    /// Notes a call that the server may still be working on, and so may still ask about.
    pub fn note_abandoned_call(&self) {
        self.state.open_calls.note_abandoned();
        if self.one_at_a_time.is_some() {
            self.state.retired.cancel();
        }
    }

    /// `None` if the connection is retired first.
    pub async fn permit(self: Arc<Self>) -> Option<CallPermit> {
        let exclusive = match self.one_at_a_time.clone() {
            Some(queue) => tokio::select! {
                permit = queue.acquire_owned() => permit.ok(),
                () = self.state.retired.cancelled() => None,
                () = self.retire_if_blocked() => None,
            },
            None => None,
        };
        (!self.is_retired()).then_some(CallPermit { connection: self, exclusive })
    }

    /// A call that waits for a person may hold the permit all day, so others take a new connection.
    async fn retire_if_blocked(&self) {
        sleep(QUEUE_TIMEOUT).await;
        while !self.state.open_calls.has_call_awaiting_input() {
            sleep(QUEUE_TIMEOUT).await;
        }
        self.state.retired.cancel();
    }
}

/// A current server announces changes only to a subscriber. The transport takes note of them.
async fn subscribe(peer: Peer<RoleClient>) {
    let mut filter = SubscriptionFilter::default();
    filter.tools_list_changed = Some(true);
    if let Ok(mut subscription) = peer.listen(filter).await {
        while let Ok(Some(_)) = subscription.next().await {}
    }
}
