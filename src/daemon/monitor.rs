//! Logs each change of the daemon's health, and calls `ping_url` while it is healthy, so that its
//! silence can raise an alarm elsewhere.

use std::time::Duration;

use rota_core::ports::Clock as _;
use tokio::time::MissedTickBehavior;

use super::reload::ReloadingService;
use crate::process::SystemClock;

const PERIOD: Duration = Duration::from_secs(60);

/// After a start or a sleep, the slots that were missed get this long to fire before they count.
const CATCH_UP: Duration = Duration::from_secs(5);

pub async fn watch_health(reloading: &ReloadingService) {
    let mut ticks = tokio::time::interval(PERIOD);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut logged = None;
    loop {
        ticks.tick().await;
        let mut error = reloading.engine.health_error().await;
        if error.is_some() {
            tokio::time::sleep(CATCH_UP).await;
            error = reloading.engine.health_error().await;
        }
        match &error {
            _ if error == logged => {}
            Some(error) => tracing::error!(error, "the daemon is unhealthy"),
            None => tracing::info!("the daemon is healthy again"),
        }
        logged = error;
        let ping = reloading.loaded.lock().await.ping.clone();
        if let Some(ping) = ping.filter(|_| logged.is_none())
            && let Err(fault) = ping.call(SystemClock.now()).await
        {
            tracing::warn!(error = %fault, "ping_url did not take the ping");
        }
    }
}
