//! The commands that begin with a plan.

use jiff::Timestamp;
use rota_core::base::{ON_TIME, Result, later};
use rota_core::lifecycle;
use rota_core::plan::Plan;
use rota_store::Tx;
use rota_store::load::{self, DuePlan};

use super::{commit, fail_damaged_run, isolated};

/// About how many plans or runs one transaction deals with. More would keep requests waiting.
const BATCH: usize = 256;

/// Fires the plans that are due, or a batch of them.
pub fn fire(tx: &mut Tx<'_>, now: Timestamp) -> Result<()> {
    // A savepoint for each plan is dear, and is needed only to find one that is damaged.
    if isolated(tx, |tx| fire_each(tx, now, |tx, due| fire_plan(tx, due, now)))?.is_err() {
        fire_each(tx, now, |tx, due| {
            let (id, name) = (due.id.clone(), due.name.clone());
            isolated(tx, |tx| fire_plan(tx, due, now))?.or_else(|error| {
                tracing::error!(plan_id = %id, %error, "a plan cannot be fired, so it is suspended");
                commit(tx, lifecycle::suspend_unreadable(&id, &name, now)).map(|()| 0)
            })
        })?;
    }
    tx.wake_at_next_slot()
}

/// Stops once the batch is full. `fire` returns about how many runs it made.
fn fire_each(
    tx: &mut Tx<'_>,
    now: Timestamp,
    fire: impl Fn(&mut Tx<'_>, DuePlan) -> Result<usize>,
) -> Result<()> {
    let mut made = 0;
    for due in load::due_plans(tx, BATCH, now)? {
        made += fire(tx, due)?;
        if made >= BATCH {
            break;
        }
    }
    Ok(())
}

fn fire_plan(tx: &mut Tx<'_>, due: DuePlan, now: Timestamp) -> Result<usize> {
    let mut facts = load::fire(tx, due.plan?, due.unfinished, now)?;
    // A run that cannot be read would otherwise cost its plan every slot until its own deadline.
    if facts.unfinished.started > 0 && facts.oldest.is_none() {
        for (run, error) in tx.unreadable_runs(&due.id)? {
            fail_damaged_run(tx, &run, &error, now)?;
        }
        let Some(plan) = tx.plan(&due.id)?.filter(|it| it.next_due_at().is_some()) else {
            return Ok(0);
        };
        let unfinished = tx.unfinished(&due.id)?;
        facts = load::fire(tx, plan, unfinished, now)?;
    }
    let changes = lifecycle::fire(facts, now);
    let made = changes.then.len();
    commit(tx, changes).map(|()| made)
}

/// Fires one plan if it is due, so that an edit just after a slot does not lose that slot.
pub fn fire_if_due(tx: &mut Tx<'_>, plan: Plan, now: Timestamp) -> Result<Plan> {
    if plan.next_due_at().is_none_or(|due| due > now) {
        return Ok(plan);
    }
    let unfinished = tx.unfinished(&plan.id)?;
    let facts = load::fire(tx, plan.clone(), unfinished, now)?;
    commit(tx, lifecycle::fire(facts, now))?;
    Ok(tx.plan(&plan.id)?.unwrap_or(plan))
}

/// Looks at what was written "in the future". Returns whether there is more to look at.
pub fn check_clock(tx: &mut Tx<'_>, now: Timestamp) -> Result<bool> {
    let future = later(now, ON_TIME);
    tx.rewind_work(future, now)?;
    let ids = tx.rewind_plans(future, BATCH, now)?;
    for id in &ids {
        // A plan that cannot be read has a notice of its own.
        let Ok(Some(plan)) = tx.plan(id) else { continue };
        let facts = load::clock_went_back(tx, plan, now)?;
        commit(tx, lifecycle::clock_went_back(facts, now))?;
    }
    Ok(ids.len() == BATCH)
}

/// Looks once at each event plan that was stored when skipping events was the default.
pub fn check_event_plans(tx: &mut Tx<'_>, now: Timestamp) -> Result<()> {
    let plans =
        tx.unchecked_event_plans()?.iter().filter_map(|id| tx.plan(id).ok().flatten()).collect();
    commit(tx, lifecycle::warn_of_skipping(plans, now))?;
    tx.forget_unchecked_event_plans()
}
