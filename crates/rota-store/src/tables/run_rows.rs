//! How a [`RunRecord`] maps to a row of `runs`. Only this file knows which columns make each state.

use std::sync::LazyLock;

use jiff::Timestamp;
use rota_core::base::Result;
use rota_core::plan::ModelFields;
use rota_core::run::{
    EventKind, RunDetail, RunRecord, RunState, Running, Status, Trigger, TriggerKind, Usage,
};

use crate::sql::{Json, Row, Value, damaged};
use crate::{Tx, params};

/// The key under which a slot has at most one run. Its order is that of time.
pub(super) fn slot_key(slot: Timestamp) -> String {
    format!("slot:{:020}", slot.as_microsecond())
}

pub(super) const SELECT: &str = "SELECT seq, run_id, plan_id, plan_name, plan_revision, project,
    thread_id, triggered_by, rehearsal, input, trigger_key, status, reason, finished_at, wake_at, wait,
    hold, cancel, due_at, ready_at, started_at, missed_count, steers, is_agent, epoch, turn, executed,
    events, disposition, provider, model, effort, service_tier, input_tokens, cached_tokens,
    output_tokens, cost, presumed, open_command, node, tie FROM runs";

pub(super) fn read(row: &mut Row) -> Result<RunRecord> {
    Ok(RunRecord {
        seq: row.take()?,
        id: row.take()?,
        plan_id: row.take()?,
        plan_name: row.take()?,
        plan_revision: row.take()?,
        project: row.take()?,
        thread_id: row.take()?,
        trigger: read_trigger(row)?,
        state: read_state(row)?,
        due_at: row.take()?,
        ready_at: row.take()?,
        started_at: row.take()?,
        missed_count: row.take()?,
        steers: row.take()?,
        is_agent: row.take()?,
        epoch: row.take()?,
        turn: row.take()?,
        executed: row.take()?,
        events: row.take()?,
        disposition: row.take()?,
        served_by: ModelFields {
            provider: row.take()?,
            model: row.take()?,
            effort: row.take()?,
            service_tier: row.take()?,
        },
        usage: Usage {
            input_tokens: row.take()?,
            cached_tokens: row.take()?,
            output_tokens: row.take()?,
            cost_usd: row.take()?,
            presumed_usd: row.take()?,
        },
        open_command: row.take()?,
        node: row.take()?,
        affinity: row.take()?,
    })
}

fn read_trigger(row: &mut Row) -> Result<Trigger> {
    let (kind, is_rehearsal, input, key) = (row.take()?, row.take()?, row.take()?, row.take()?);
    Ok(match (kind, is_rehearsal, input) {
        (TriggerKind::Scheduled, ..) => Trigger::Slot,
        (TriggerKind::Backfill, ..) => Trigger::Backfill,
        (TriggerKind::Manual, _, Some(text)) => Trigger::Message(text),
        (TriggerKind::Manual, true, None) => Trigger::Rehearsal,
        (TriggerKind::Manual, false, None) => Trigger::Manual,
        (TriggerKind::Webhook, ..) => Trigger::Event(EventKind::Webhook, key),
        (TriggerKind::After, ..) => Trigger::Event(EventKind::After, key),
    })
}

fn read_state(row: &mut Row) -> Result<RunState> {
    let (status, reason): (Status, _) = (row.take()?, row.take()?);
    let (finished_at, wake_at, wait) = (row.take()?, row.take()?, row.take_optional_json()?);
    let (reservation, stop) = (row.take_optional_json()?, row.take_optional_json()?);
    Ok(match (status, finished_at, wake_at, wait) {
        (_, Some(at), ..) => RunState::Ended {
            at,
            status: status.as_str().parse().map_err(|_| damaged::<RunState>())?,
            reason,
        },
        (Status::Queued, _, Some(wake_at), None) => RunState::Queued { wake_at },
        (Status::Queued, _, None, None) => RunState::Blocked,
        (Status::Queued | Status::Waiting, _, Some(wake_at), Some(wait)) => {
            RunState::Waiting { wait, wake_at }
        }
        (Status::Running, _, None, asking @ None)
        | (Status::Waiting, _, None, asking @ Some(_)) => {
            RunState::Running(Running { reservation, asking, stop })
        }
        _ => return Err(damaged::<RunState>()),
    })
}

/// The columns that a step can change. None is in an index, so writing them alone is cheap.
const PROGRESS: &str = "seq, disposition, provider, model, effort, service_tier, input_tokens, \
    cached_tokens, output_tokens, cost, presumed, executed, events, hold, open_command, tie";
/// The others that can change.
const STATE: &str = "plan_name, project, plan_revision, thread_id, started_at, finished_at, status, \
    reason, wake_at, wait, cancel, epoch, turn, missed_count, node, error, output";
const FIXED: &str = "run_id, plan_id, triggered_by, trigger_key, rehearsal, input, due_at, ready_at, \
    steers, is_agent";

fn update(columns: &str) -> String {
    let set =
        columns.split(", ").zip(1..).skip(1).map(|(name, place)| format!("{name} = ${place}"));
    format!("UPDATE runs SET {} WHERE seq = $1", set.collect::<Vec<_>>().join(", "))
}

static UPDATE_PROGRESS: LazyLock<String> = LazyLock::new(|| update(PROGRESS));
static UPDATE: LazyLock<String> = LazyLock::new(|| update(&format!("{PROGRESS}, {STATE}")));
static INSERT: LazyLock<String> = LazyLock::new(|| {
    let columns = format!("{PROGRESS}, {STATE}, {FIXED}");
    format!(
        "INSERT INTO runs ({columns}) VALUES {}",
        crate::sql::places(0, columns.split(", ").count())
    )
});

fn progress(run: &RunRecord) -> Vec<Value> {
    let (by, usage) = (&run.served_by, run.usage);
    let reservation = run.state.running().and_then(|running| running.reservation.as_ref());
    <[Value]>::to_vec(params![
        run.seq,
        run.disposition,
        by.provider,
        by.model,
        by.effort,
        by.service_tier,
        usage.input_tokens,
        usage.cached_tokens,
        usage.output_tokens,
        usage.cost_usd,
        usage.presumed_usd,
        run.executed,
        run.events,
        reservation.map(Json),
        run.open_command,
        run.affinity,
    ])
}

impl Tx<'_> {
    pub(crate) fn put_progress(&mut self, run: &RunRecord) -> Result<()> {
        self.wakeups.run_changed = true;
        self.submit(&UPDATE_PROGRESS, &progress(run))
    }

    /// Stores a run, and what it said if it has ended. One that is new is given its `seq`.
    pub(crate) fn put_run(
        &mut self,
        run: &mut RunRecord,
        ended: Option<&RunDetail>,
        now: Timestamp,
    ) -> Result<()> {
        // Dispatch is what tells a driver to stop.
        self.wakeups.runs.add(run.state.wake_at().or(run.state.stop().map(|_| now)));
        self.wakeups.run_changed = true;
        let is_new = run.seq == 0;
        if is_new {
            run.seq = self.next_seq("runs")?;
        }
        let (mut values, state, (status, reason)) = (progress(run), &run.state, run.state.status());
        values.extend_from_slice(params![
            run.plan_name,
            run.project,
            run.plan_revision,
            run.thread_id,
            run.started_at,
            state.ended_at(),
            status,
            reason,
            state.wake_at(),
            state.wait().map(Json),
            state.stop().map(Json),
            run.epoch,
            run.turn,
            run.missed_count,
            run.node,
            ended.and_then(|it| it.error.as_ref()),
            ended.and_then(|it| it.output.as_ref()),
        ]);
        if !is_new {
            return self.submit(&UPDATE, &values);
        }
        let key = match &run.trigger {
            _ if status == Status::Skipped => None,
            Trigger::Slot | Trigger::Backfill => Some(slot_key(run.due_at)),
            Trigger::Event(_, key) => key.clone(),
            Trigger::Manual | Trigger::Rehearsal | Trigger::Message(_) => None,
        };
        values.extend_from_slice(params![
            run.id,
            run.plan_id,
            run.trigger.kind(),
            key,
            run.is_rehearsal(),
            run.trigger.message(),
            run.due_at,
            run.ready_at,
            run.steers,
            run.is_agent,
        ]);
        self.submit(&INSERT, &values)
    }
}
