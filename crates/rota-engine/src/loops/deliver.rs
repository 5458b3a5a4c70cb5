//! Empties the outbox, each channel at its own pace.

use std::collections::{BTreeMap, HashMap};
use std::pin::pin;
use std::time::Duration;

use rota_core::error::Result;
use rota_core::ports::{Outgoing, SendFault, Sent};
use rota_store::Attempt;
use tokio::task::{Id, JoinError, JoinSet};

use super::node::{as_a_member, fenced, while_leading};
use super::{try_again_soon, until_ringing};
use crate::engine::Shutdown;
use crate::{Engine, Setup, chat};

/// Attempts under way on one channel. More would flood a receiver, and repeat more after a crash.
const WIDTH: usize = 64;

/// The longest that a whole channel rests because a service asked one message to wait.
const LONGEST_REST: Duration = Duration::from_secs(120);

#[derive(Default)]
struct Attempts {
    tasks: JoinSet<()>,
    channels: HashMap<Id, String>,
    /// A claim that failed may have committed, and left attempts that nobody makes.
    may_have_lost_some: bool,
}

/// One node sends for all, which keeps each channel's order and pace. This is the last loop to end,
/// so a node is a member for as long as it runs.
pub(crate) async fn deliver(engine: &Engine, shutdown: &Shutdown) {
    let outbox = pin!(while_leading(engine, shutdown, || empty_outbox(engine, shutdown)));
    as_a_member(engine, outbox).await;
}

async fn empty_outbox(engine: &Engine, shutdown: &Shutdown) {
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
                if attempts.start(engine, shutdown).await.is_err() { attempts.may_have_lost_some = true; try_again_soon(alarm).await;
                }
            }
        }
    }
    // The second round is for channels that were busy. The rest is sent after the next start.
    for _ in 0..2 {
        let _ = attempts.start(engine, shutdown).await;
        while let Some(ended) = attempts.tasks.join_next_with_id().await {
            attempts.forget(ended);
        }
    }
}

impl Attempts {
    async fn start(&mut self, engine: &Engine, shutdown: &Shutdown) -> Result<()> {
        if self.may_have_lost_some && self.channels.is_empty() {
            engine.write(|tx, now| tx.recover_deliveries(now)).await?;
            self.may_have_lost_some = false;
        }
        let term = engine.store.standing().term();
        let mut busy = BTreeMap::<String, usize>::new();
        for channel in self.channels.values() {
            *busy.entry(channel.clone()).or_default() += 1;
        }
        let setup = engine.setup();
        let room = move |channel: &str| {
            let width = if pace(&setup, channel).is_some() { 1 } else { WIDTH };
            width.saturating_sub(busy.get(channel).copied().unwrap_or(0))
        };
        let claim = engine.write(move |tx, now| {
            // What a backup holds as pending has most likely been sent since.
            if tx.is_held()? { Ok(Vec::new()) } else { tx.claim_deliveries(room, now) }
        });
        for attempt in claim.await? {
            let channel = attempt.channel.clone();
            let (engine, shutdown) = (engine.clone(), shutdown.clone());
            let task = self.tasks.spawn(async move {
                let sending = pin!(send(engine.clone(), attempt, shutdown.clone()));
                fenced(&engine, term, &shutdown, sending).await;
            });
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
    let setup = engine.setup();
    let sending = hand_over(&engine, &setup, &attempt, &body);
    let Some(outcome) = shutdown.forced.run_until_cancelled(sending).await else { return };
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
    // This task holds the channel's one place for as long as it rests.
    if let Some(pace) = pace(&setup, &attempt.channel) {
        let asked = outcome.err().and_then(|fault| fault.retry_after).unwrap_or_default();
        let rest = tokio::time::sleep(pace.max(asked.min(LONGEST_REST)));
        shutdown.begun.run_until_cancelled(rest).await;
    }
}

fn pace(setup: &Setup, channel: &str) -> Option<Duration> {
    setup.channels.get(channel)?.pace()
}

async fn hand_over(
    engine: &Engine,
    setup: &Setup,
    attempt: &Attempt,
    body: &str,
) -> Result<Sent, SendFault> {
    let (name, catalog) = (attempt.channel.as_str(), &setup.catalog);
    let gone = || SendFault::passing("the channel is no longer configured");
    let channel = &**setup.channels.get(name).ok_or_else(gone)?;
    let notice = Outgoing {
        part: attempt.part,
        public_url: catalog.public_url.as_deref(),
        ..Outgoing::new(&attempt.id, body, engine.now())
    };
    match catalog.rooms.of(name) {
        [] => channel.send(notice).await,
        _ => chat::send(engine, (name, channel), &catalog.rooms, notice).await,
    }
}
