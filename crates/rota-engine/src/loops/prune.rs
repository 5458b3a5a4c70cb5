//! Removes what has outlived its use, in batches small enough to keep nobody waiting.

use std::time::Duration;

use crate::Engine;
use crate::engine::Shutdown;

const PAUSE: Duration = Duration::from_secs(600);
const BATCH: u64 = 500;

pub(crate) async fn prune(engine: &Engine, shutdown: &Shutdown) {
    let forever = async {
        loop {
            tokio::time::sleep(PAUSE).await;
            while engine.write(|tx, now| tx.prune_receipts(now, BATCH)).await == Ok(BATCH) {}
            while engine.write(|tx, now| tx.prune_arrivals(now, BATCH)).await == Ok(BATCH) {}
        }
    };
    shutdown.begun.run_until_cancelled(forever).await;
}
