//! A connection that has shaken hands.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::SubscriptionFilter;
use rmcp::service::{ClientCacheConfig, Peer, RunningService};
use rota_core::ports::ServerTool;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::catalog::Catalog;
use super::fault::Fault;
use super::handler::Handler;
use super::roster::Roster;
use super::wire::Signals;
use super::{ServerConfig, Transport, lock};

/// How long an HTTP server's last answer stands as proof that it still knows this client.
const PROOF_LASTS: Duration = Duration::from_secs(30);

/// How long a call queues behind one that waits for input, before it takes a new connection.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Connection {
    service: RunningService<RoleClient, Handler>,
    signals: Arc<Signals>,
    catalog: Catalog,
    old_era: bool,
    over_http: bool,
    /// Set where calls must go one at a time, so that a request for sampling has one owner.
    single_file: Option<Arc<Semaphore>>,
    last_success: Mutex<Option<Instant>>,
    _subscription: Option<AbortOnDropHandle<()>>,
}

/// Leave to send one call.
pub(super) struct Turn {
    pub connection: Arc<Connection>,
    pub exclusive: Option<OwnedSemaphorePermit>,
}

impl Connection {
    pub async fn new(
        service: RunningService<RoleClient, Handler>,
        signals: Arc<Signals>,
        config: &ServerConfig,
    ) -> Self {
        // rmcp's cache would go on listing the tools of a server that is gone.
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let info = service.peer_info();
        let old_era = info.as_ref().is_none_or(|info| info.protocol_version.has_initialize());
        let announces_changes =
            info.and_then(|info| info.capabilities.tools.as_ref()?.list_changed) == Some(true);
        let subscription = (announces_changes && !old_era)
            .then(|| AbortOnDropHandle::new(tokio::spawn(subscribe(service.peer().clone()))));
        Self {
            service,
            signals,
            catalog: Catalog::default(),
            old_era,
            over_http: matches!(config.transport, Transport::Http { .. }),
            single_file: (old_era && config.sampling).then(|| Arc::new(Semaphore::new(1))),
            last_success: Mutex::default(),
            _subscription: subscription,
        }
    }

    pub fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    pub fn roster(&self) -> &Roster {
        &self.signals.roster
    }

    pub fn is_old_era(&self) -> bool {
        self.old_era
    }

    pub fn may_sample(&self) -> bool {
        self.service.service().sampling
    }

    pub fn is_retired(&self) -> bool {
        self.signals.retired.is_cancelled()
    }

    pub async fn tools(&self) -> Result<Vec<ServerTool>, Fault> {
        let listed = self.catalog.tools(self.peer(), || self.signals.edition()).await;
        match &listed {
            Ok((_, fetched_at)) => self.succeeded_at(*fetched_at),
            Err(Fault::RateLimited) => {}
            Err(_) => self.signals.retired.cancel(),
        }
        listed.map(|(tools, _)| tools)
    }

    /// Lets a harmless request find out that a session or a token has lapsed, since a call cannot
    /// be sent twice. The list also tells rmcp which arguments a server wants as headers.
    pub async fn probe(&self) -> Result<(), Fault> {
        let proven = lock(&self.last_success).is_some_and(|at| at.elapsed() < PROOF_LASTS);
        if self.over_http && !proven {
            self.signals.outdate_tools();
            self.tools().await?;
        }
        Ok(())
    }

    pub fn succeeded_at(&self, at: Instant) {
        let mut last = lock(&self.last_success);
        *last = (*last).max(Some(at));
    }

    /// Makes the next user find out for itself whether the server is still there.
    pub fn doubt(&self) {
        *lock(&self.last_success) = None;
        self.signals.outdate_tools();
    }

    /// Notes a call that the server may still be working on, and so may still ask about.
    pub fn leave_stray(&self) {
        self.roster().note_stray();
        if self.single_file.is_some() {
            self.signals.retired.cancel();
        }
    }

    /// `None` if the connection is retired first.
    pub async fn turn(self: Arc<Self>) -> Option<Turn> {
        let exclusive = match self.single_file.clone() {
            Some(queue) => tokio::select! {
                permit = queue.acquire_owned() => permit.ok(),
                () = self.signals.retired.cancelled() => None,
                () = self.lose_patience() => None,
            },
            None => None,
        };
        (!self.is_retired()).then_some(Turn { connection: self, exclusive })
    }

    /// A call that waits for a person may hold the turn all day, so it is left the connection.
    async fn lose_patience(&self) {
        sleep(PATIENCE).await;
        while !self.roster().has_asker() {
            sleep(PATIENCE).await;
        }
        self.signals.retired.cancel();
    }
}

/// A new-era server announces changes only to a subscriber. The wire takes note of them.
async fn subscribe(peer: Peer<RoleClient>) {
    let mut filter = SubscriptionFilter::default();
    filter.tools_list_changed = Some(true);
    if let Ok(mut subscription) = peer.listen(filter).await {
        while let Ok(Some(_)) = subscription.next().await {}
    }
}
