//! Calls `ping_url` while the scheduler is healthy, so that its silence can raise an alarm elsewhere.

use std::time::Duration;

use rota_api::ops::Health;
use rota_api::{Identity, ask};
use rota_core::ports::Clock as _;
use tokio::time::MissedTickBehavior;

use super::live::Live;
use crate::host::SystemClock;

const PERIOD: Duration = Duration::from_secs(60);

pub async fn keep_pinging(live: &Live) {
    let mut ticks = tokio::time::interval(PERIOD);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let Some(ping) = live.loaded.lock().await.ping.clone() else { continue };
        let health = ask(&live.engine, Identity::Owner.into(), Health {}).await;
        if !health.is_ok_and(|health| health.is_scheduling(SystemClock.now())) {
            tracing::warn!("the scheduler is not healthy, so ping_url is not called");
        } else if let Err(fault) = ping.call(SystemClock.now()).await {
            tracing::warn!(error = %fault, "ping_url did not take the ping");
        }
    }
}
