//! Takes runs from the queue for this node.

use std::collections::HashSet;
use std::slice;
use std::sync::Arc;

use jiff::Timestamp;
use rota_core::base::{PlanId, Result, RunId};
use rota_core::lifecycle::{self, Claim};
use rota_core::ports::Clock;
use rota_core::settings::{Settings, Setup};
use rota_core::trigger::workers::{self, Eligible};
use rota_store::{Tx, load};

use super::sets::{commit_all, interdependent};
use super::{isolated, unless_damaged};

/// The most queued runs that one transaction looks at. Runs that start together go on in step, and wait
/// for each other at every commit.
const BATCH: usize = 32;

/// The same where each transaction costs several trips to a server.
const CONCURRENT_BATCH: usize = 256;

pub struct Claimed {
    pub claims: Vec<Claim>,
    /// The running runs that have been asked to stop.
    pub stopping: Vec<RunId>,
    pub is_drained: bool,
}

/// Claims up to `room` runs that are ready: manual ones, and then the longest in the queue.
pub fn claim(
    tx: &mut Tx,
    room: usize,
    setup: impl Fn() -> Arc<Setup>,
    clock: &dyn Clock,
) -> Result<Claimed> {
    let settings = &setup().settings;
    let (node, now) = (settings.node.as_deref(), clock.now());
    let (is_drained, stopping, has_manual, next_ready_at) = tx.load(|tx| {
        let (is_drained, stopping) = (tx.waits_for_drain(node, now)?, load::stopping_runs(tx)?);
        Ok((
            is_drained,
            stopping,
            load::has_ready_manual_run(tx, now)?,
            load::next_ready_at(tx, node, now)?,
        ))
    })?;
    // That may have waited for a lock, and no run is to start before an earlier one has ended.
    let now = if tx.is_concurrent() { clock.now() } else { now };
    let (room, mut claims, mut seen) = (if is_drained { 0 } else { room }, Vec::new(), 0);
    let batch = if tx.is_concurrent() { CONCURRENT_BATCH } else { BATCH };
    let mut manual = has_manual.then_some((Eligible::Manual, room));
    while claims.len() < room && seen < batch {
        let (eligible, places) = manual.take().unwrap_or_else(|| {
            workers::next_eligible(room - claims.len(), settings.max_concurrent_runs)
        });
        let ready = load::ready_runs(tx, eligible, places.min(batch - seen), node, now)?;
        if ready.is_empty() && eligible != Eligible::Manual {
            break;
        }
        seen += ready.len();
        // These runs may have been asked for after an edit that came since this command began.
        let settings = &setup().settings;
        for ids in of_different_plans(ready) {
            if let Ok(set) = isolated(tx, |tx| claim_set(tx, &ids, settings, now))? {
                claims.extend(set);
                continue;
            }
            for id in &ids {
                let alone = |tx: &mut Tx| claim_set(tx, slice::from_ref(id), settings, now);
                claims.extend(unless_damaged(tx, id, now, alone)?);
            }
        }
    }
    // A run that is ready and was passed over is looked at again when another run ends.
    if claims.len() < room {
        tx.wake_dispatch(if seen < batch { next_ready_at } else { Some(now) });
    }
    Ok(Claimed { claims, stopping, is_drained })
}

/// Splits `runs`, in their order, wherever a plan comes again.
fn of_different_plans(runs: Vec<(RunId, PlanId)>) -> Vec<Vec<RunId>> {
    let (mut sets, mut plans) = (Vec::<Vec<_>>::new(), HashSet::new());
    for (run, plan) in runs {
        match sets.last_mut().filter(|_| !plans.contains(&plan)) {
            Some(set) => set.push(run),
            None => {
                plans.clear();
                sets.push(vec![run]);
            }
        }
        plans.insert(plan);
    }
    sets
}

fn claim_set(
    tx: &mut Tx,
    ids: &[RunId],
    settings: &Settings,
    now: Timestamp,
) -> Result<Vec<Claim>> {
    let facts = tx.load_each(ids, |tx, id| load::claim(tx, id, settings, now))?;
    let mut threads = HashSet::new();
    if !facts.iter().flatten().filter_map(|it| it.thread.as_ref()).all(|it| threads.insert(&it.id))
    {
        return Err(interdependent());
    }
    let (decisions, claims): (_, Vec<_>) =
        facts.into_iter().flatten().map(|facts| lifecycle::claim(facts, settings, now)).unzip();
    commit_all(tx, decisions, now)?;
    Ok(claims.into_iter().flatten().collect())
}
