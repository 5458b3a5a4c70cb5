//! Empties the outbox, each channel at its own pace.

use std::collections::{BTreeMap, HashMap};

use rota_core::error::Result;
use rota_core::ports::{Outgoing, SendFault};
use rota_store::Attempt;
use tokio::task::{Id, JoinError, JoinSet};

use super::{try_again_soon, until_ringing};
use crate::Engine;
use crate::engine::Shutdown;

/// Attempts under way on one channel. More would flood a receiver, and repeat more after a crash.
const WIDTH: usize = 64;

#[derive(Default)]
struct Attempts {
    tasks: JoinSet<()>,
    channels: HashMap<Id, String>,
}

pub(crate) async fn deliver(engine: &Engine, shutdown: &Shutdown) {
    let alarm = &engine.store.alarms().deliveries;
    let recover = || engine.write(|tx, now| tx.recover_deliveries(now));
    if Engine::insist(&shutdown.begun, recover).await.is_err() {
        return;
    }
    let mut attempts = Attempts::default();
    loop {
        tokio::select! {
            biased;
            Some(ended) = attempts.tasks.join_next_with_id() => {
                attempts.forget(ended);
                alarm.ring();
            }
            () = shutdown.begun.cancelled() => break,
            () = until_ringing(engine, alarm) => {
                alarm.clear();
                if attempts.start(engine, shutdown).await.is_err() {
                    try_again_soon(alarm).await;
                }
            }
        }
    }
    // What cannot be claimed now is sent after the next start.
    let _ = attempts.start(engine, shutdown).await;
    while attempts.tasks.join_next().await.is_some() {}
}

impl Attempts {
    async fn start(&mut self, engine: &Engine, shutdown: &Shutdown) -> Result<()> {
        let mut busy = BTreeMap::new();
        for channel in self.channels.values() {
            *busy.entry(channel.clone()).or_default() += 1;
        }
        for attempt in engine.write(move |tx, now| tx.claim_deliveries(&busy, WIDTH, now)).await? {
            let channel = attempt.channel.clone();
            let task = self.tasks.spawn(send(engine.clone(), attempt, shutdown.clone()));
            self.channels.insert(task.id(), channel);
        }
        Ok(())
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        self.channels.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }
}

async fn send(engine: Engine, mut attempt: Attempt, shutdown: Shutdown) {
    let body = std::mem::take(&mut attempt.body);
    let channel = engine.setup().channels.get(&attempt.channel).cloned();
    let outcome = match channel {
        Some(channel) => {
            let sending =
                channel.send(Outgoing { id: &attempt.id, body: &body, now: engine.now() });
            let Some(outcome) = shutdown.forced.run_until_cancelled(sending).await else { return };
            outcome
        }
        None => {
            let message = "the channel is no longer configured".into();
            Err(SendFault { message, passes: true, retry_after: None })
        }
    };
    if let Err(fault) = &outcome {
        let (channel, attempts) = (attempt.channel.as_str(), attempt.attempts);
        tracing::warn!(channel, attempts, error = %fault, "a delivery did not go through");
    }
    let settle = || {
        let (attempt, outcome) = (attempt.clone(), outcome.clone());
        engine.write(move |tx, now| tx.settle_delivery(&attempt, &outcome, now))
    };
    // An attempt that is never settled is made again, under the same id.
    let _ = Engine::insist(&shutdown.forced, settle).await;
}
