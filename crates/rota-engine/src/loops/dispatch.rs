//! Gives queued runs to drivers, up to `max_concurrent_runs`.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rota_core::base::{Result, RunId};
use tokio::task::{Id, JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use super::{try_again_soon, until_due};
use crate::commands::Claimed;
use crate::drive::drive;
use crate::engine::Shutdown;
use crate::node::fenced;
use crate::{Engine, commands};

#[derive(Default)]
struct Drivers {
    /// Each gives `None` if it was dropped because this node lost its place.
    tasks: JoinSet<Option<()>>,
    /// Each task's run, and what tells it that the run is cancelled.
    runs: HashMap<Id, (RunId, CancellationToken)>,
    /// Whether every running run is known to have one of these drivers.
    are_all: bool,
    /// Tells the drivers so far to stop at their next step, as a shutdown would.
    stop_drivers: Option<CancellationToken>,
}

pub(crate) async fn dispatch(engine: &Engine, shutdown: &Shutdown) {
    let signal = &engine.store.wake_signals().runs;
    let mut drivers = Drivers::default();
    loop {
        tokio::select! {
            biased;
            () = shutdown.begun.cancelled() => break,
            Some(ended) = drivers.tasks.join_next_with_id() => {
                drivers.forget(ended);
                signal.wake_now();
            }
            () = until_due(engine, signal) => {
                signal.clear();
                if drivers.claim(engine, shutdown).await.is_err() {
                    // The claim may have committed, and left runs with no driver.
                    drivers.are_all = false;
                    try_again_soon(signal).await;
                }
            }
        }
    }
    while drivers.tasks.join_next().await.is_some() {}
}

impl Drivers {
    async fn claim(&mut self, engine: &Engine, shutdown: &Shutdown) -> Result<()> {
        let (fence, term) = (engine.store.fence(), engine.store.fence().term());
        if !fence.is_sure_of(term) {
            // The next beat that counts wakes dispatch.
            return Ok(());
        }
        if !self.are_all {
            let node = engine.setup().settings.node.clone();
            let driven: HashSet<_> = self.runs.values().map(|(id, _)| id.clone()).collect();
            let recover = engine.write(move |tx, now| {
                let mut orphans = tx.runs_driven_on(node.as_deref())?;
                orphans.retain(|id| !driven.contains(id));
                commands::recover(tx, &orphans, now).map(|()| orphans.len())
            });
            let resumed = recover.await?;
            if resumed > 0 {
                tracing::info!(resumed, "runs that had lost their driver go on");
            }
            self.are_all = true;
        }
        let room = engine.setup().settings.max_concurrent_runs.saturating_sub(self.runs.len());
        let (its_engine, tries) = (engine.clone(), Arc::new(AtomicUsize::new(0)));
        let finished = tries.clone();
        let claim = engine.store.write_concurrently(move |tx| {
            let claimed =
                commands::claim(tx, room, || its_engine.setup(), &*its_engine.ports.clock)?;
            finished.fetch_add(1, Ordering::Relaxed);
            Ok(claimed)
        });
        let Claimed { claims, stopping, is_drained } = claim.await?;
        // The first try may have committed all the same, and left runs with no driver.
        if tries.load(Ordering::Relaxed) > 1 {
            self.are_all = false;
            engine.store.wake_signals().runs.wake_now();
        }
        if let Some(stop_drivers) = self.stop_drivers.take_if(|_| is_drained) {
            stop_drivers.cancel();
        }
        let begun = self.stop_drivers.get_or_insert_with(|| shutdown.begun.child_token()).clone();
        let shutdown = Shutdown { begun, ..shutdown.clone() };
        for claim in claims {
            let (id, cancel) = (claim.lease.run_id.clone(), CancellationToken::new());
            let (engine, cancelled, shutdown) = (engine.clone(), cancel.clone(), shutdown.clone());
            let task = self.tasks.spawn(async move {
                let driver = pin!(drive(engine.clone(), claim, cancelled, shutdown.clone()));
                fenced(&engine, term, &shutdown, driver).await
            });
            self.runs.insert(task.id(), (id, cancel));
        }
        if !stopping.is_empty() {
            let cancelled = self.runs.values().filter(|(id, _)| stopping.contains(id));
            cancelled.for_each(|(_, cancel)| cancel.cancel());
        }
        Ok(())
    }

    fn forget(&mut self, ended: Result<(Id, Option<()>), JoinError>) {
        // A driver that panicked or was dropped left its run as a crash would.
        self.are_all &= matches!(ended, Ok((_, Some(()))));
        self.runs.remove(&ended.map_or_else(|error| error.id(), |(id, _)| id));
    }
}
