//! Bounding how long a caller waits.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rota_api::{Caller, Code, Error, Reply, Request, Result, Service};
use tokio::sync::Semaphore;

/// Shorter than the timeouts of MCP hosts, so that the model hears from rota what to do next.
pub const CALL_TIME: Duration = Duration::from_secs(15);

/// Counts calls whose callers have given up, which would otherwise pile up behind a stuck store.
const MAX_CALLS: usize = 1024;

/// A service that answers within [`CALL_TIME`]. A call that has begun runs to its end even if its
/// caller leaves, so that the engine is never dropped between a commit and what follows from it.
#[derive(Clone)]
pub struct Deadline {
    service: Arc<dyn Service>,
    permits: Arc<Semaphore>,
}

impl Deadline {
    pub fn new(service: Arc<dyn Service>) -> Self {
        Self { service, permits: Arc::new(Semaphore::new(MAX_CALLS)) }
    }
}

#[async_trait]
impl Service for Deadline {
    async fn call(&self, caller: Caller, request: Request) -> Result<Reply> {
        let Self { service, permits } = self.clone();
        let call = async {
            let permit = permits.acquire_owned().await;
            let task = tokio::spawn(async move {
                let _permit = permit;
                service.call(caller, request).await
            });
            task.await
        };
        match tokio::time::timeout(CALL_TIME, call).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) => Err(Error::new(
                Code::InternalError,
                "rota failed while it handled the call; retry with the same request_id",
            )),
            Err(_) => Err(Error::new(
                Code::Timeout,
                "the call took too long and may still take effect; retry with the same request_id",
            )),
        }
    }
}
