//! Accepting a bounded number of connections, until shutdown.

use std::time::Duration;

use axum::serve::Listener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// Further connections wait in the kernel's queue. Both listeners together must leave runs their
/// share of the usual 1,024 file descriptors.
const MAX_CONNECTIONS: usize = 256;

/// How long calls that are under way get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(3);

/// `serve` must watch `shutdown` itself, and end once its connection is idle.
pub async fn each<L: Listener, F: Future<Output = ()> + Send + 'static>(
    mut listener: L,
    shutdown: &CancellationToken,
    serve: impl Fn(L::Io) -> F,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            () = shutdown.cancelled() => break,
            Some(_) = connections.join_next() => {}
            (stream, _) = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                connections.spawn(serve(stream));
            }
        }
    }
    drop(listener);
    let all_ended = async { while connections.join_next().await.is_some() {} };
    if tokio::time::timeout(GRACE, all_ended).await.is_err() {
        tracing::warn!(count = connections.len(), "closing connections that are still busy");
        connections.shutdown().await;
    }
}
