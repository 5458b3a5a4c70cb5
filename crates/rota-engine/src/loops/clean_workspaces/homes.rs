//! Removes the private homes of plans that were deleted long enough ago.

use std::time::Duration;

use jiff::Timestamp;
use rota_core::access::workspace::{HOME_GRACE, homes};
use rota_core::base::{PlanId, later};

use super::folders_in;
use crate::Engine;

const PAUSE: Duration = Duration::from_secs(3600);

pub(super) async fn clean_periodically(engine: &Engine) {
    loop {
        sweep(engine).await;
        tokio::time::sleep(PAUSE).await;
    }
}

/// A file beside a home says when its plan was first found to be gone. A restore can bring it back.
async fn sweep(engine: &Engine) {
    for (plan, home) in folders_in::<PlanId>(homes(&engine.setup().settings)).await {
        let mark = home.with_extension("deleted");
        // A plan that cannot be read may still exist.
        let Ok(plan) = engine.store.read(move |tx| tx.plan(&plan)).await else { continue };
        if plan.is_some() {
            _ = tokio::fs::remove_file(mark).await;
            continue;
        }
        let marked = tokio::fs::read_to_string(&mark).await.unwrap_or_default();
        match marked.parse::<Timestamp>() {
            Ok(since) if engine.now() < later(since, HOME_GRACE) => {}
            Ok(_) => {
                engine.ports.sandbox.remove_folder(&home).await;
                _ = tokio::fs::remove_file(mark).await;
            }
            Err(_) => _ = tokio::fs::write(mark, engine.now().to_string()).await,
        }
    }
}
