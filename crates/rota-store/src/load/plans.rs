//! The facts for firing, saving and stopping plans.

use std::collections::HashMap;

use jiff::Timestamp;
use rota_core::base::{PlanId, Result, ThreadId};
use rota_core::define::file::Declaration;
use rota_core::lifecycle::{
    ClockFacts, EventFacts, FileFacts, FireFacts, ReviewFacts, Save, SaveFacts, StalledRun,
    ThreadFacts, slots_to_know,
};
use rota_core::plan::Plan;
use rota_core::run::journal::Transcript;
use rota_core::run::thread::Thread;
use rota_core::trigger::event::upstream;
use rota_core::trigger::firing::Unfinished;

use crate::tables::{COLUMNS, TABLES, UNFINISHED, read_plan, read_unfinished};
use crate::{Tx, params};

/// A plan whose slot has come. Its name is in lower case, and is known even if the rest is damaged.
pub struct DuePlan {
    pub id: PlanId,
    pub name: String,
    pub plan: Result<Plan>,
    pub unfinished: Unfinished,
}

/// Up to `limit` plans, the longest due first.
pub fn due_plans(tx: &mut Tx<'_>, limit: usize, now: Timestamp) -> Result<Vec<DuePlan>> {
    const DUE: &str = "p.due_at <= $1 ORDER BY p.due_at, p.plan_id LIMIT $2";
    let sql = format!(
        "SELECT plan_id, {UNFINISHED} FROM runs WHERE finished_at IS NULL AND rehearsal = 0
           AND input IS NULL AND plan_id IN (SELECT p.plan_id FROM plans p WHERE {DUE}) GROUP BY plan_id"
    );
    let open = tx.all(&sql, params![now, limit], |row| Ok((row.take()?, read_unfinished(row)?)))?;
    let mut open: HashMap<PlanId, _> = open.into_iter().collect();
    let sql = format!("SELECT p.plan_id, p.name_key, {COLUMNS} FROM {TABLES} WHERE {DUE}");
    tx.all(&sql, params![now, limit], |row| {
        let (id, name) = (row.take()?, row.take()?);
        Ok(DuePlan {
            unfinished: open.remove(&id).unwrap_or_default(),
            id,
            name,
            plan: read_plan(row),
        })
    })
}

pub fn fire(
    tx: &mut Tx<'_>,
    plan: Plan,
    unfinished: Unfinished,
    now: Timestamp,
) -> Result<FireFacts> {
    Ok(FireFacts {
        oldest: if unfinished.started > 0 { tx.first_open_run(&plan.id)? } else { None },
        already_run: tx.slots_run(&plan.id, slots_to_know(&plan, now))?,
        plan,
        unfinished,
    })
}

pub fn accept_event(tx: &mut Tx<'_>, plan: Plan, now: Timestamp) -> Result<EventFacts> {
    Ok(EventFacts {
        recent: tx.recent_events(&plan, now)?,
        unfinished: tx.unfinished(&plan.id)?,
        plan,
    })
}

pub fn save_plan(tx: &mut Tx<'_>, save: &Save<'_>) -> Result<SaveFacts> {
    let sql = "SELECT node FROM plans WHERE plan_id = $1";
    Ok(SaveFacts {
        node: if save.old.is_some() { tx.value(sql, params![save.plan.id])? } else { None },
        thread: thread(tx, save.plan.spec.target().thread())?,
    })
}

pub fn review_runs(tx: &mut Tx<'_>, plan: Plan) -> Result<ReviewFacts> {
    let clause = "plan_id = $1 AND finished_at IS NULL AND status = 'waiting' AND input IS NULL
                    AND reason IN ('outage', 'quota', 'auth')";
    let mut stalled = Vec::new();
    for run in tx.runs_where(clause, params![plan.id])? {
        stalled.push(StalledRun {
            spec: tx.revision(&plan.id, run.plan_revision)?,
            state: tx.state(run.seq, Transcript::default())?,
            thread: thread(tx, run.thread_id.as_ref())?,
            run,
        });
    }
    Ok(ReviewFacts { first_open: tx.first_open_run(&plan.id)?, stalled, plan })
}

pub fn change_thread(tx: &mut Tx<'_>, thread: Thread) -> Result<ThreadFacts> {
    Ok(ThreadFacts {
        open: tx.open_runs_in(&thread.id)?,
        plans: tx.plans_of_thread(&thread.id)?,
        thread,
    })
}

pub fn file(tx: &mut Tx<'_>, declaration: Declaration) -> Result<FileFacts> {
    let plan = tx.plan(&declaration.plan_id)?;
    let spec = plan.as_ref().map(|plan| &plan.spec);
    let upstream = spec.and_then(upstream::of).map(|id| tx.stored_state(&id)).transpose()?;
    let thread = thread(tx, spec.and_then(|spec| spec.target().thread()))?;
    Ok(FileFacts {
        is_thread_archived: thread.is_some_and(|thread| thread.archived),
        is_upstream_deleted: upstream == Some(None),
        declaration,
        plan,
    })
}

pub fn clock_went_back(tx: &mut Tx<'_>, plan: Plan, now: Timestamp) -> Result<ClockFacts> {
    let pending = plan.next_slot.unwrap_or(Timestamp::MAX);
    Ok(ClockFacts { already_run: tx.count_slots_run(&plan.id, now..pending)?, plan })
}

pub(super) fn thread(tx: &mut Tx<'_>, id: Option<&ThreadId>) -> Result<Option<Thread>> {
    id.map_or(Ok(None), |id| tx.thread(id))
}
