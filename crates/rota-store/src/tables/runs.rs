use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::firing::Unfinished;
use rota_core::id::{PlanId, RunId, ThreadId};
use rota_core::plan::{ModelFields, PlanSpec, RunAs};
use rota_core::run::{Reason, Run, RunDetail, RunOutcome, RunSummary, Status, Usage, Wait};
use serde::{Deserialize, Serialize};

use super::Reservation;
use crate::sql::{Json, Row, Value};
use crate::tx::past_prefix;
use crate::{Tx, params};

/// A run, with what the engine keeps about it besides.
#[derive(Clone, Debug, PartialEq)]
pub struct RunRow {
    /// Its place among all runs. Zero until it is stored.
    pub seq: u64,
    pub run: Run,
    pub project: String,
    pub trigger_key: Option<String>,
    /// Whether it is input that a running turn of its thread may take.
    pub steers: bool,
    /// Whether its plan ran an agent when it was queued.
    pub is_agent: bool,
    /// The earliest that it may start.
    pub ready_at: Timestamp,
    pub wake_at: Option<Timestamp>,
    /// Rises each time that a driver is given the run. A write under an older one is refused.
    pub epoch: u32,
    pub turn: Option<u32>,
    pub cancel: Option<Cancel>,
    pub executed: Duration,
    pub events: u32,
    pub reservation: Option<Reservation>,
    pub wait: Option<Wait>,
    /// What a person said in the thread, in place of the plan's instructions.
    pub input: Option<String>,
}

/// A request that a run stop.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cancel {
    pub reason: Option<Reason>,
}

impl RunRow {
    /// A run that may start at once.
    pub fn new(run: Run, spec: &PlanSpec, now: Timestamp) -> Self {
        Self {
            seq: 0,
            project: spec.project.clone(),
            trigger_key: None,
            steers: spec.is_bound() && !run.rehearsal,
            is_agent: spec.run_as == RunAs::Agent,
            ready_at: now,
            wake_at: None,
            epoch: 0,
            turn: None,
            cancel: None,
            executed: Duration::ZERO,
            events: 0,
            reservation: None,
            wait: None,
            input: None,
            run,
        }
    }

    /// Whether it does its plan's work, as a rehearsal or a person's message does not.
    pub fn is_plans_own(&self) -> bool {
        !self.run.rehearsal && self.input.is_none()
    }
}

/// The key under which a slot has at most one run. Its order is that of time.
pub fn slot_key(slot: Timestamp) -> String {
    format!("slot:{:020}", slot.as_microsecond())
}

const SELECT: &str = "SELECT seq, run_id, plan_id, plan_name, triggered_by, rehearsal, due_at,
    missed_count, plan_revision, thread_id, started_at, finished_at, status, reason, disposition,
    provider, model, effort, service_tier, input_tokens, cached_tokens, output_tokens, cost,
    presumed, open_command, project,
    trigger_key, steers, ready_at, wake_at, epoch, turn, cancel, executed, events, hold, wait, input,
    is_agent FROM runs";

/// The unfinished runs of plan `$1` that do its work.
const OPEN_OF_PLAN: &str =
    "plan_id = $1 AND finished_at IS NULL AND rehearsal = 0 AND input IS NULL";

fn read(row: &mut Row) -> Result<RunRow> {
    Ok(RunRow {
        seq: row.take()?,
        run: Run {
            run_id: row.take()?,
            plan_id: row.take()?,
            plan_name: row.take()?,
            trigger: row.take()?,
            rehearsal: row.take()?,
            due_at: row.take()?,
            missed_count: row.take()?,
            plan_revision: row.take()?,
            thread_id: row.take()?,
            started_at: row.take()?,
            finished_at: row.take()?,
            status: row.take()?,
            reason: row.take()?,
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
        },
        project: row.take()?,
        trigger_key: row.take()?,
        steers: row.take()?,
        ready_at: row.take()?,
        wake_at: row.take()?,
        epoch: row.take()?,
        turn: row.take()?,
        cancel: row.take_optional_json()?,
        executed: row.take()?,
        events: row.take()?,
        reservation: row.take_optional_json()?,
        wait: row.take_optional_json()?,
        input: row.take()?,
        is_agent: row.take()?,
    })
}

impl Tx<'_> {
    pub fn runs_where(&mut self, clause: &str, params: &[Value]) -> Result<Vec<RunRow>> {
        self.all(&format!("{SELECT} WHERE {clause}"), params, read)
    }

    pub fn run(&mut self, id: &RunId) -> Result<Option<RunRow>> {
        Ok(self.runs_where("run_id = $1", params![id])?.pop())
    }

    pub fn runs_with_prefix(&mut self, prefix: &str, limit: usize) -> Result<Vec<RunRow>> {
        let clause = "run_id >= $1 AND run_id < $2 LIMIT $3";
        self.runs_where(clause, params![prefix, past_prefix(prefix), limit])
    }

    /// Newest first, from just below the `seq` that `before` names.
    pub fn list_runs(
        &mut self,
        of: &RunsOf,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<RunRow>> {
        const PAGE: &str = "seq < $1 ORDER BY seq DESC LIMIT $2";
        let before = before.unwrap_or(u64::MAX);
        match of {
            RunsOf::All => self.runs_where(PAGE, params![before, limit]),
            RunsOf::Plan(id) => {
                self.runs_where(&format!("plan_id = $3 AND {PAGE}"), params![before, limit, id])
            }
            RunsOf::Project(name) => {
                self.runs_where(&format!("project = $3 AND {PAGE}"), params![before, limit, name])
            }
        }
    }

    /// A plan's unfinished runs, oldest first, less rehearsals and people's messages.
    pub fn open_runs(&mut self, plan: &PlanId) -> Result<Vec<RunRow>> {
        self.runs_where(&format!("{OPEN_OF_PLAN} ORDER BY seq"), params![plan])
    }

    pub fn first_open_run(&mut self, plan: &PlanId) -> Result<Option<RunRow>> {
        Ok(self.runs_where(&format!("{OPEN_OF_PLAN} ORDER BY seq LIMIT 1"), params![plan])?.pop())
    }

    pub fn unfinished(&mut self, plan: &PlanId) -> Result<Unfinished> {
        let sql = format!(
            "SELECT COUNT(started_at), COUNT(*) - COUNT(started_at),
               COUNT(CASE WHEN triggered_by = 'backfill' THEN 1 END) FROM runs WHERE {OPEN_OF_PLAN}"
        );
        let read = |row: &mut Row| {
            Ok(Unfinished { started: row.take()?, unstarted: row.take()?, backfills: row.take()? })
        };
        Ok(self.first(&sql, params![plan], read)?.unwrap_or_default())
    }

    /// Whether a run of the plan is ready and has not been given a worker yet.
    pub(crate) fn has_a_run_in_line(&mut self, plan: &PlanId, now: Timestamp) -> Result<bool> {
        let sql = format!(
            "SELECT seq FROM runs WHERE {OPEN_OF_PLAN} AND started_at IS NULL AND ready_at <= $2
             LIMIT 1"
        );
        Ok(self.value::<u64>(&sql, params![plan, now])?.is_some())
    }

    pub fn open_runs_in(&mut self, thread: &ThreadId) -> Result<Vec<RunRow>> {
        self.runs_where("thread_id = $1 AND finished_at IS NULL ORDER BY seq", params![thread])
    }

    /// How many of a plan's slots in a range have a run that was not skipped.
    pub fn slots_run(&mut self, plan: &PlanId, slots: Range<Timestamp>) -> Result<u64> {
        self.count(
            "SELECT COUNT(*) FROM runs WHERE plan_id = $1 AND trigger_key >= $2 AND trigger_key < $3
               AND trigger_key IS NOT NULL AND status <> 'skipped'",
            params![plan, slot_key(slots.start), slot_key(slots.end)],
        )
    }

    pub fn was_run(&mut self, plan: &PlanId, trigger_key: &str) -> Result<bool> {
        let sql = "SELECT COUNT(*) FROM runs WHERE plan_id = $1 AND trigger_key = $2
                     AND trigger_key IS NOT NULL AND status <> 'skipped'";
        Ok(self.count(sql, params![plan, trigger_key])? > 0)
    }

    /// When dispatch next has a run to look at.
    pub fn next_wake(&mut self) -> Result<Option<Timestamp>> {
        self.value("SELECT MIN(wake_at) FROM runs WHERE wake_at IS NOT NULL", &[])
    }

    pub fn open_run_counts(&mut self) -> Result<Vec<(Status, u64)>> {
        let sql = "SELECT status, COUNT(*) FROM runs WHERE finished_at IS NULL GROUP BY status";
        self.all(sql, &[], |row| Ok((row.take()?, row.take()?)))
    }

    pub fn summary(&mut self, row: RunRow) -> Result<RunSummary> {
        Ok(RunSummary { deliveries: self.deliveries_of(row.seq)?, run: row.run })
    }

    pub fn detail(&mut self, row: RunRow) -> Result<RunDetail> {
        let sql = "SELECT output, error FROM runs WHERE seq = $1";
        let said = self.first(sql, params![row.seq], |row| Ok((row.take()?, row.take()?)))?;
        let (output, error) = said.unwrap_or_default();
        let deliveries = self.deliveries_of(row.seq)?;
        Ok(RunDetail { run: row.run, output, error, waiting_for: row.wait, deliveries })
    }

    pub(crate) fn put_run(&mut self, row: &mut RunRow) -> Result<()> {
        self.write_run(row, None)
    }

    /// Stores what a step changes in a run that stays running, which touches no index.
    pub(crate) fn put_progress(&mut self, row: &RunRow) -> Result<()> {
        self.wakeups.run_changed = true;
        let (by, usage) = (&row.run.served_by, row.run.usage);
        self.submit(
            "UPDATE runs SET disposition = $2, provider = $3, model = $4, effort = $5,
               service_tier = $6, input_tokens = $7, cached_tokens = $8, output_tokens = $9,
               cost = $10, executed = $11, events = $12, hold = $13, presumed = $14
             WHERE seq = $1",
            params![
                row.seq,
                row.run.disposition,
                by.provider,
                by.model,
                by.effort,
                by.service_tier,
                usage.input_tokens,
                usage.cached_tokens,
                usage.output_tokens,
                usage.cost_usd,
                row.executed,
                row.events,
                row.reservation.as_ref().map(Json),
                usage.presumed_usd,
            ],
        )
    }

    /// Stores a run, for the first time or again, and what it said if it has ended.
    pub(crate) fn write_run(
        &mut self,
        row: &mut RunRow,
        outcome: Option<&RunOutcome>,
    ) -> Result<()> {
        self.wakeups.runs.add(row.wake_at);
        self.wakeups.run_changed = true;
        let is_new = row.seq == 0;
        if is_new {
            row.seq = self.next_seq("runs")?;
        }
        let (run, by, usage) = (&row.run, &row.run.served_by, row.run.usage);
        let mut values = <[Value]>::to_vec(params![
            row.seq,
            run.plan_name,
            row.project,
            run.plan_revision,
            run.thread_id,
            run.started_at,
            run.finished_at,
            run.status,
            run.reason,
            run.disposition,
            by.provider,
            by.model,
            by.effort,
            by.service_tier,
            usage.input_tokens,
            usage.cached_tokens,
            usage.output_tokens,
            usage.cost_usd,
            row.wake_at,
            row.epoch,
            row.turn,
            row.cancel.map(Json),
            row.executed,
            row.events,
            row.reservation.as_ref().map(Json),
            row.wait.as_ref().map(Json),
            outcome.and_then(|end| end.error.as_ref()),
            outcome.and_then(|end| end.output.as_ref()),
            run.missed_count,
            usage.presumed_usd,
        ]);
        let sql = if is_new {
            values.extend_from_slice(params![
                run.run_id,
                run.plan_id,
                run.trigger,
                row.trigger_key,
                run.rehearsal,
                run.due_at,
                row.steers,
                row.ready_at,
                row.input,
                row.is_agent,
            ]);
            "INSERT INTO runs (seq, plan_name, project, plan_revision, thread_id, started_at,
               finished_at, status, reason, disposition, provider, model, effort, service_tier,
               input_tokens, cached_tokens, output_tokens, cost, wake_at, epoch, turn, cancel,
               executed, events, hold, wait, error, output, missed_count, presumed, run_id, plan_id,
               triggered_by, trigger_key, rehearsal, due_at, steers, ready_at, input, is_agent)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18,
               $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, $32, $33, $34, $35,
               $36, $37, $38, $39, $40)"
        } else {
            "UPDATE runs SET plan_name = $2, project = $3, plan_revision = $4, thread_id = $5,
               started_at = $6, finished_at = $7, status = $8, reason = $9, disposition = $10,
               provider = $11, model = $12, effort = $13, service_tier = $14, input_tokens = $15,
               cached_tokens = $16, output_tokens = $17, cost = $18, wake_at = $19, epoch = $20,
               turn = $21, cancel = $22, executed = $23, events = $24, hold = $25, wait = $26,
               error = $27, output = $28, missed_count = $29, presumed = $30
             WHERE seq = $1"
        };
        self.submit(sql, &values)
    }
}

#[derive(Clone, Debug)]
pub enum RunsOf {
    All,
    Plan(PlanId),
    Project(String),
}
