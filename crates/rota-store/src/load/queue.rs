//! The facts for queueing, claiming and advancing runs.

use std::sync::Arc;

use jiff::Timestamp;
use rota_core::base::{PlanId, Result, RunId, ThreadId};
use rota_core::budget::{Accounts, Balance, BudgetScope};
use rota_core::lifecycle::{
    Advance, AdvanceFacts, ClaimFacts, EnqueueFacts, Gates, InLine, Input, Pending, UnblockFacts,
};
use rota_core::plan::{PlanSpec, RunAs};
use rota_core::run::{Reason, RunRecord};
use rota_core::settings::{Settings, day_in};
use rota_core::trigger::workers::Turn;

use super::plans::thread;
use crate::sql::{Row, Value};
use crate::tables::OPEN_OF_PLAN;
use crate::{INSTANCE, Tx, params};

/// The runs that need no other node than `$1`. On SQLite no run has a node.
const FREE: &str = "(tie IS NULL OR node IS NULL OR node = $1)";

/// Up to `limit` of the runs whose time has come and whose turn it is, the longest waiting first.
pub fn ready_runs(
    tx: &mut Tx<'_>,
    turn: Turn,
    limit: usize,
    node: Option<&str>,
    now: Timestamp,
) -> Result<Vec<RunId>> {
    const IDLE: &str = "AND NOT EXISTS
        (SELECT 1 FROM runs o WHERE o.plan_id = r.plan_id AND o.status = 'running')";
    let whose = match turn {
        Turn::Manual => "AND triggered_by = 'manual'",
        Turn::Any => "",
        Turn::IdlePlans => IDLE,
        Turn::IdleScripts => &format!("AND is_agent = 0 {IDLE}"),
    };
    let sql = format!(
        "SELECT run_id FROM runs r WHERE wake_at <= $2 AND {FREE} {whose} ORDER BY wake_at, seq LIMIT $3"
    );
    tx.all(&sql, params![node, now, limit], Row::take)
}

/// When the next run that is not yet ready will be.
pub fn next_ready_at(
    tx: &mut Tx<'_>,
    node: Option<&str>,
    now: Timestamp,
) -> Result<Option<Timestamp>> {
    let sql =
        format!("SELECT wake_at FROM runs WHERE wake_at > $2 AND {FREE} ORDER BY wake_at LIMIT 1");
    tx.value(&sql, params![node, now])
}

/// The running runs that have been asked to stop.
pub fn stopping_runs(tx: &mut Tx<'_>) -> Result<Vec<RunId>> {
    tx.all(
        "SELECT run_id FROM runs WHERE finished_at IS NULL AND cancel IS NOT NULL",
        &[],
        Row::take,
    )
}

pub fn enqueue(
    tx: &mut Tx<'_>,
    run: RunRecord,
    spec: Arc<PlanSpec>,
    now: Timestamp,
) -> Result<EnqueueFacts> {
    let pending = if run.trigger.is_event() {
        pending(tx, run)?
    } else {
        Pending { run, spec, awaits_its_plan: false }
    };
    let (plan, is_message) = (&pending.run.plan_id, pending.spec.is_plain_message());
    Ok(EnqueueFacts {
        has_open_run: pending.takes_turns() && first_open(tx, plan)?.is_some(),
        has_run_in_line: pending.starts_side_by_side() && first_in_line(tx, plan, now)?.is_some(),
        is_drained: is_message && tx.drain_of(None, now)?.is_some(),
        payload: if is_message { tx.payload(&pending.run)? } else { None },
        pending,
    })
}

pub fn unblock_next(
    tx: &mut Tx<'_>,
    plan: &PlanId,
    thread: Option<&ThreadId>,
    now: Timestamp,
) -> Result<UnblockFacts> {
    let blocked =
        "thread_id = $1 AND finished_at IS NULL AND status = 'queued' AND wake_at IS NULL";
    let of_thread = thread.map(|id| in_line(tx, blocked, params![id])).transpose()?.flatten();
    Ok(UnblockFacts { of_thread, of_plan: first_in_line(tx, plan, now)? })
}

/// `None` if the run is no longer in the queue, since an earlier run of its batch has ended it.
pub fn claim(
    tx: &mut Tx<'_>,
    id: &RunId,
    settings: &Settings,
    now: Timestamp,
) -> Result<Option<ClaimFacts>> {
    let Some(run) = tx.run(id)?.filter(|run| run.state.wake_at().is_some()) else {
        return Ok(None);
    };
    let pending = pending(tx, run)?;
    let (run, reason) = (&pending.run, pending.run.state.status().1);
    let is_new = run.started_at.is_none();
    Ok(Some(ClaimFacts {
        first_open: if is_new && pending.takes_turns() {
            first_open(tx, &run.plan_id)?
        } else {
            None
        },
        thread: thread(tx, run.thread_id.as_ref().filter(|_| is_new))?,
        node_with_files: if is_new && settings.node.is_some() {
            tx.node_with_files(run)?
        } else {
            None
        },
        gates: if reason == Some(Reason::Outage) { tx.gates()? } else { Gates::default() },
        accounts: match reason {
            Some(Reason::Budget) => accounts(tx, &run.plan_id, &pending.spec, settings, now)?,
            _ => Accounts::default(),
        },
        pending,
    }))
}

pub fn advance(
    tx: &mut Tx<'_>,
    step: &Advance,
    settings: &Settings,
    now: Timestamp,
) -> Result<Option<AdvanceFacts>> {
    let Some(run) = tx.run(&step.lease.run_id)? else { return Ok(None) };
    let (spec, mut inputs) = (&step.lease.spec, Vec::new());
    for input in queued_input(tx, &run, now)? {
        inputs.push(Input { payload: tx.payload(&input)?, pending: pending(tx, input)? });
    }
    Ok(Some(AdvanceFacts {
        unseen: if run.events > step.seen {
            tx.events(run.seq, step.seen, usize::MAX)?
        } else {
            Vec::new()
        },
        gates: if spec.run_as() == RunAs::Agent { tx.gates()? } else { Gates::default() },
        accounts: if step.action.spends() {
            accounts(tx, &run.plan_id, spec, settings, now)?
        } else {
            Accounts::default()
        },
        inputs,
        run,
    }))
}

/// The first runs that are queued to steer a turn.
pub fn queued_input(tx: &mut Tx<'_>, turn: &RunRecord, now: Timestamp) -> Result<Vec<RunRecord>> {
    let clause = "thread_id = $1 AND thread_id IS NOT NULL AND finished_at IS NULL AND steers = 1
                    AND started_at IS NULL AND ready_at <= $2 ORDER BY seq LIMIT 20";
    turn.turn
        .map_or(Ok(Vec::new()), |_| tx.readable_runs_where(clause, params![turn.thread_id, now]))
}

pub fn accounts(
    tx: &mut Tx<'_>,
    plan: &PlanId,
    spec: &PlanSpec,
    settings: &Settings,
    now: Timestamp,
) -> Result<Accounts> {
    let (day, mut plan_days, mut limited) = (settings.day_of(now), Vec::new(), Vec::new());
    for id in spec.ancestors.iter().chain([plan]) {
        let last = tx.last_revision(id)?;
        let day = day_in(&last.as_ref().unwrap_or(spec).zone(), now);
        plan_days.push((id.clone(), day));
        if let Some(limit) = last.and_then(|spec| spec.policy.day_usd) {
            limited.push((
                BudgetScope::PlanDay(id.clone(), day),
                limit,
                tx.balance(id.as_str(), day)?,
            ));
        }
    }
    if let Some(limit) = settings.budget.day_usd {
        limited.push((BudgetScope::InstanceDay(day), limit, tx.balance(INSTANCE, day)?));
    }
    if settings.budget.is_prepaid() {
        let (credit, reserved) = tx.credit(&settings.budget, day)?;
        let balance = Balance { spent: credit.total - credit.left, reserved, lifted: false };
        limited.push((BudgetScope::Credit(day), credit.total, balance));
    }
    Ok(Accounts { day, plan_days, limited })
}

fn pending(tx: &mut Tx<'_>, run: RunRecord) -> Result<Pending> {
    if run.follows_its_plan()
        && let Some(plan) = tx.plan(&run.plan_id)?
    {
        return Ok(Pending::under(run, plan));
    }
    Ok(Pending {
        spec: tx.revision(&run.plan_id, run.plan_revision)?.into(),
        run,
        awaits_its_plan: false,
    })
}

fn first_open(tx: &mut Tx<'_>, plan: &PlanId) -> Result<Option<u64>> {
    tx.value(
        &format!("SELECT seq FROM runs WHERE {OPEN_OF_PLAN} ORDER BY seq LIMIT 1"),
        params![plan],
    )
}

/// The plan's first run that is ready and has not been given a worker yet.
fn first_in_line(tx: &mut Tx<'_>, plan: &PlanId, now: Timestamp) -> Result<Option<InLine>> {
    let clause =
        format!("{OPEN_OF_PLAN} AND started_at IS NULL AND (wake_at IS NULL OR ready_at <= $2)");
    in_line(tx, &clause, params![plan, now])
}

fn in_line(tx: &mut Tx<'_>, clause: &str, params: &[Value]) -> Result<Option<InLine>> {
    let sql = format!(
        "SELECT seq, wake_at, steers, ready_at FROM runs WHERE {clause} ORDER BY seq LIMIT 1"
    );
    tx.first(&sql, params, |row| {
        let (seq, wake_at): (_, Option<Timestamp>) = (row.take()?, row.take()?);
        Ok(InLine {
            seq,
            is_blocked: wake_at.is_none(),
            steers: row.take()?,
            ready_at: row.take()?,
        })
    })
}
