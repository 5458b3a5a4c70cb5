//! The engine's loops. Each sleeps on an alarm that commits set, and then runs one command.

mod deliver;
mod dispatch;
mod fire;
mod node;
mod prune;
mod tidy;

use std::time::Duration;

pub(crate) use deliver::deliver;
pub(crate) use dispatch::dispatch;
pub(crate) use fire::fire;
pub(crate) use node::{as_a_member, while_leading};
pub(crate) use prune::prune;
use rota_store::WakeSignal;
pub(crate) use tidy::tidy;

use crate::Engine;
use crate::engine::STORE_RETRY;

/// Timers stand still while a laptop sleeps, so the clock is read again at least this often.
const LONGEST_NAP: Duration = Duration::from_secs(1);

/// The runtime's timer counts whole milliseconds, and can be up to two late.
const TIMER_SLACK: Duration = Duration::from_millis(2);

/// Sleeps until the alarm rings or moves, or for one nap. Returns whether it is ringing.
async fn wait_for_wakeup(engine: &Engine, alarm: &WakeSignal) -> bool {
    let remaining = || alarm.remaining(engine.now());
    let mut span = remaining();
    if span > TIMER_SLACK {
        span -= TIMER_SLACK;
    } else if !span.is_zero() {
        let clock = engine.ports.clock.clone();
        _ = tokio::task::spawn_blocking(move || clock.pause(span)).await;
        span = remaining();
    }
    if !span.is_zero() {
        tokio::select! {
            () = tokio::time::sleep(span.min(LONGEST_NAP)) => {}
            () = alarm.moved() => {}
        }
    }
    remaining().is_zero()
}

async fn until_ringing(engine: &Engine, alarm: &WakeSignal) {
    loop {
        if alarm.is_clear() {
            alarm.moved().await;
        } else if wait_for_wakeup(engine, alarm).await {
            return;
        }
    }
}

/// After a command failed: the work is still there, and the store needs a moment.
async fn try_again_soon(alarm: &WakeSignal) {
    tokio::time::sleep(STORE_RETRY).await;
    alarm.ring();
}
