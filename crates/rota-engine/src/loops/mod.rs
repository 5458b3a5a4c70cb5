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
pub(crate) use node::while_leading;
pub(crate) use prune::prune;
use rota_store::Alarm;
pub(crate) use tidy::tidy;

use crate::Engine;
use crate::engine::STORE_RETRY;

/// Timers stand still while a laptop sleeps, so the clock is read again at least this often.
const LONGEST_NAP: Duration = Duration::from_secs(1);

/// Sleeps until the alarm rings or moves, or for one nap. Returns whether it is ringing.
async fn nap(engine: &Engine, alarm: &Alarm) -> bool {
    let remaining = alarm.remaining(engine.now());
    if !remaining.is_zero() {
        tokio::select! {
            () = tokio::time::sleep(remaining.min(LONGEST_NAP)) => {}
            () = alarm.moved() => {}
        }
    }
    alarm.remaining(engine.now()).is_zero()
}

async fn until_ringing(engine: &Engine, alarm: &Alarm) {
    while !nap(engine, alarm).await {}
}

/// After a command failed: the work is still there, and the store needs a moment.
async fn try_again_soon(alarm: &Alarm) {
    tokio::time::sleep(STORE_RETRY).await;
    alarm.ring();
}
