//! The facts for ending a run, or its wait.

use rota_core::base::{PlanId, Result, RunId};
use rota_core::lifecycle::{
    AnnounceFacts, DecideFacts, FinishFacts, StopCause, StopFacts, UnreadableFacts, UnreadableRun,
};
use rota_core::plan::{Plan, PlanSpec, PlanState, RunAs};
use rota_core::run::journal::{Event, State, Transcript};
use rota_core::run::{EndStatus, NoticeKind, Reason, RunOutcome, RunRecord, Status};
use rota_core::trigger::event::upstream;

use crate::tables::{COLUMNS, TABLES, read_plan};
use crate::{Tx, params};

pub fn finish(
    tx: &mut Tx<'_>,
    run: &RunRecord,
    spec: &PlanSpec,
    outcome: &RunOutcome,
) -> Result<FinishFacts> {
    let counts = run.trigger.is_by_rule() && outcome.status != EndStatus::Succeeded;
    let plan = if counts { tx.readable_plan(&run.plan_id)? } else { None };
    let ends_failures =
        outcome.reason == Some(Reason::Precheck) && plan.as_ref().is_some_and(|it| it.failures > 0);
    let deliveries = if run.seq > 0 { tx.deliveries_of(run.seq)? } else { Vec::new() };
    let has_spoken = deliveries.iter().any(|sent| sent.kind == NoticeKind::RunMessage);
    let upstream = upstream::of(spec).filter(|_| spec.run_as() == RunAs::Notify);
    let (dependents, unreadable_dependents) = dependents(tx, &run.plan_id)?;
    Ok(FinishFacts {
        follows_a_failed_precheck: ends_failures && follows_a_failed_precheck(tx, run)?,
        dependents,
        unreadable_dependents,
        announce: AnnounceFacts {
            failures: if spec.deliver.is_empty() {
                Vec::new()
            } else {
                failures(tx, &run.plan_id)?
            },
            messages: if has_spoken { messages(tx, run)? } else { Vec::new() },
            upstream: upstream
                .map(|id| tx.readable_plan(&id))
                .transpose()?
                .flatten()
                .map(|plan| plan.spec),
        },
        plan,
        deliveries,
    })
}

type Named = (PlanId, String);

/// The plans that run after this one, and those of them that are active and cannot be read.
fn dependents(tx: &mut Tx<'_>, upstream: &PlanId) -> Result<(Vec<Plan>, Vec<Named>)> {
    let sql = format!(
        "SELECT p.plan_id, p.name_key, p.state, {COLUMNS} FROM {TABLES}
         WHERE p.leader_id = $1 ORDER BY p.created_at, p.plan_id"
    );
    let (mut plans, mut unreadable) = (Vec::new(), Vec::new());
    tx.all(&sql, params![upstream], |row| {
        let (id, name, state): (_, _, PlanState) = (row.take()?, row.take()?, row.take()?);
        match read_plan(row) {
            Ok(plan) => plans.push(plan),
            Err(_) => unreadable.extend((state == PlanState::Active).then_some((id, name))),
        }
        Ok(())
    })?;
    Ok((plans, unreadable))
}

fn follows_a_failed_precheck(tx: &mut Tx<'_>, run: &RunRecord) -> Result<bool> {
    let sql = "SELECT status, reason FROM runs WHERE plan_id = $1 AND seq < $2
               AND started_at IS NOT NULL ORDER BY seq DESC LIMIT 1";
    let before =
        tx.first(sql, params![run.plan_id, run.seq], |row| Ok((row.take()?, row.take()?)))?;
    Ok(before == Some((Status::Failed, Some(Reason::Precheck))))
}

fn failures(tx: &mut Tx<'_>, plan: &PlanId) -> Result<Vec<(String, u64)>> {
    let sql = "SELECT failure, runs FROM alerts WHERE plan_id = $1";
    tx.all(sql, params![plan], |row| Ok((row.take()?, row.take()?)))
}

fn messages(tx: &mut Tx<'_>, run: &RunRecord) -> Result<Vec<String>> {
    let events = tx.events(run.seq, 0, usize::MAX)?.into_iter().map(|entry| entry.event);
    Ok(events
        .filter_map(|it| if let Event::Notified { message } = it { Some(message) } else { None })
        .collect())
}

pub fn stop(tx: &mut Tx<'_>, run: RunRecord, cause: &StopCause) -> Result<StopFacts> {
    Ok(StopFacts {
        spec: tx.revision(&run.plan_id, run.plan_revision)?.into(),
        state: if cause.needs_journal(&run) {
            tx.state(run.seq, Transcript::default())?
        } else {
            State::default()
        },
        run,
    })
}

pub fn decide(tx: &mut Tx<'_>, run: RunRecord) -> Result<DecideFacts> {
    Ok(DecideFacts {
        spec: tx.revision(&run.plan_id, run.plan_revision)?,
        plan: tx.readable_plan(&run.plan_id)?,
        run,
    })
}

/// `None` if the run has ended.
pub fn fail_unreadable(tx: &mut Tx<'_>, id: &RunId) -> Result<Option<UnreadableRun>> {
    let sql = "SELECT plan_id, plan_name, hold FROM runs WHERE run_id = $1 AND finished_at IS NULL";
    tx.first(sql, params![id], |row| {
        let (plan_id, plan_name) = (row.take()?, row.take()?);
        Ok(UnreadableRun {
            id: id.clone(),
            plan_id,
            plan_name,
            reservation: row.take_optional_json().ok().flatten(),
        })
    })
}

pub fn announce_unreadable(tx: &mut Tx<'_>, run: &RunId, plan: &PlanId) -> Result<UnreadableFacts> {
    Ok(UnreadableFacts {
        run: tx.readable_runs_where("run_id = $1", params![run])?.pop(),
        plan: tx.readable_plan(plan)?,
        dependents: tx.dependents(plan)?,
    })
}
