//! Gives queued runs to this node.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rota_core::define::ModelResolver;
use rota_core::error::{Code, Result};
use rota_core::firing::{ON_TIME, later};
use rota_core::id::{RunId, ThreadId};
use rota_core::plan::{ModelChoice, PlanSpec, RunAs, Target};
use rota_core::run::{Disposition, Reason, RunOutcome, Status, Trigger, Usage};
use rota_core::settings::Settings;
use rota_core::thread::Thread;
use rota_core::workers::{self, Turn};

use super::Lease;
use super::enqueue::starts_side_by_side;
use super::wait::Resumption;
use crate::sql::Row;
use crate::{RunRow, Tx, params};

/// The runs that are tied to no node but `$1`. On SQLite no run has a node.
const FREE: &str = "(tie IS NULL OR node IS NULL OR node = $1)";

/// The most queued runs that one command looks at.
const BATCH: usize = 256;

/// How often an event that waits for its plan is looked at. Resuming the plan wakes it at once.
const HELD_EVENT_CHECK: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Claim {
    pub lease: Lease,
    pub row: RunRow,
}

#[derive(Clone, Debug, Default)]
pub struct Claimed {
    pub claims: Vec<Claim>,
    /// Running runs that have been asked to stop.
    pub cancelling: Vec<RunId>,
}

/// What becomes of a run that has not started yet.
enum Admission {
    Start,
    /// Out of the queue until the run that it is behind ends.
    Park,
    /// It is looked at again then.
    Defer(Timestamp),
    End(RunOutcome),
}

impl Tx<'_> {
    /// Claims up to `room` runs that are ready: manual ones, and then the longest in the queue.
    pub fn claim(&mut self, room: usize, settings: &Settings, now: Timestamp) -> Result<Claimed> {
        let (mut claims, mut seen) = (Vec::new(), 0);
        let (mut turn, mut places) = (Turn::Manual, room);
        while claims.len() < room && seen < BATCH {
            let ids = self.ready_runs(turn, places.min(BATCH - seen), settings, now)?;
            if ids.is_empty() && turn != Turn::Manual {
                break;
            }
            seen += ids.len();
            for id in ids {
                match self.attempt(|tx| tx.claim_one(&id, settings, now))? {
                    Ok(claim) => claims.extend(claim),
                    Err(error) if error.code == Code::Unavailable => return Err(error),
                    Err(error) => self.fail_damaged_run(&id, &error.message, now)?,
                }
            }
            (turn, places) = workers::next_turn(room - claims.len(), settings.max_concurrent_runs);
        }
        // A run that is ready and was passed over is looked at again when another run ends.
        if claims.len() < room {
            let sql = format!(
                "SELECT wake_at FROM runs WHERE wake_at > $2 AND {FREE} ORDER BY wake_at LIMIT 1"
            );
            let next = self.value(&sql, params![settings.node, now])?;
            self.wakeups.runs.add(if seen < BATCH { next } else { Some(now) });
        }
        let sql = "SELECT run_id FROM runs WHERE finished_at IS NULL AND cancel IS NOT NULL";
        Ok(Claimed { claims, cancelling: self.all(sql, &[], Row::take)? })
    }

    fn ready_runs(
        &mut self,
        turn: Turn,
        limit: usize,
        settings: &Settings,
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
            "SELECT run_id FROM runs r WHERE wake_at <= $2 AND {FREE} {whose}
             ORDER BY wake_at, seq LIMIT $3"
        );
        self.all(&sql, params![settings.node, now, limit], Row::take)
    }

    fn claim_one(
        &mut self,
        id: &RunId,
        settings: &Settings,
        now: Timestamp,
    ) -> Result<Option<Claim>> {
        // An earlier run of this batch may have ended it.
        let Some(mut row) = self.run(id)?.filter(|row| row.wake_at.is_some()) else {
            return Ok(None);
        };
        let spec = self.spec_to_run(&mut row)?;
        if let Some(node) = &settings.node
            && !self.place(&row, &spec, node)?
        {
            return Ok(None);
        }
        if is_after_hours_unserved(&row, &spec, now) {
            return self
                .finish(row, &spec, RunOutcome::skipped(Reason::InactiveHours), now)
                .map(|_| None);
        }
        let pass = match self.resumption(&row, &spec, settings, now)? {
            Resumption::Now(pass) => pass,
            Resumption::Later(at) => {
                let sql = "UPDATE runs SET wake_at = $2 WHERE seq = $1";
                return self.submit(sql, params![row.seq, at]).map(|()| None);
            }
        };
        row.wake_at = None;
        if row.run.started_at.is_none() {
            match self.admit(&mut row, &spec, settings, now)? {
                Admission::Start => {
                    row.run.started_at = Some(now);
                    self.meter_start(&row, now);
                }
                Admission::Park => return self.put_run(&mut row).map(|()| None),
                Admission::Defer(until) => {
                    return self
                        .put_run(&mut RunRow { wake_at: Some(until), ..row })
                        .map(|()| None);
                }
                Admission::End(outcome) => {
                    return self.finish(row, &spec, outcome, now).map(|_| None);
                }
            }
        }
        (row.run.status, row.run.reason, row.wait) = (Status::Running, None, None);
        row.epoch += 1;
        self.put_run(&mut row)?;
        if row.epoch == 1 && starts_side_by_side(&row, &spec) {
            self.queue_next(&row.run.plan_id, now)?;
        }
        let lease = Lease { run_id: id.clone(), epoch: row.epoch, spec: Arc::new(spec), pass };
        Ok(Some(Claim { lease, row }))
    }

    /// A run starts under its plan as that is now, and keeps that revision to its end.
    pub(super) fn spec_to_run(&mut self, row: &mut RunRow) -> Result<PlanSpec> {
        let follows_plan = row.run.started_at.is_none() && row.input.is_none();
        match if follows_plan { self.plan(&row.run.plan_id)? } else { None } {
            Some(plan) => {
                row.run.plan_revision = plan.revision;
                row.run.plan_name.clone_from(&plan.spec.name);
                row.project.clone_from(&plan.spec.project);
                Ok(plan.spec)
            }
            None => self.revision(&row.run.plan_id, row.run.plan_revision),
        }
    }

    fn admit(
        &mut self,
        row: &mut RunRow,
        spec: &PlanSpec,
        settings: &Settings,
        now: Timestamp,
    ) -> Result<Admission> {
        if is_too_late(row, spec, now) {
            row.run.missed_count = 1;
            return Ok(Admission::End(RunOutcome::skipped(Reason::Missed)));
        }
        if is_after_hours(row, spec, now) {
            return Ok(Admission::End(RunOutcome::skipped(Reason::InactiveHours)));
        }
        if self.is_behind_another(row, spec)? {
            return Ok(Admission::Park);
        }
        if self.awaits_its_plan(row, spec)? {
            return Ok(Admission::Defer(later(now, HELD_EVENT_CHECK)));
        }
        if spec.run_as != RunAs::Agent {
            return Ok(Admission::Start);
        }
        let thread = match &row.run.thread_id {
            Some(id) => match self.thread(id)?.filter(|thread| !thread.archived) {
                Some(thread) => Some(thread),
                None => return Ok(Admission::End(RunOutcome::skipped(Reason::TargetInactive))),
            },
            None => None,
        };
        if !row.run.rehearsal && thread.as_ref().is_some_and(|thread| thread.active_run.is_some()) {
            return Ok(Admission::Park);
        }
        let model = match thread.as_ref().filter(|_| row.steers || spec.is_bound()) {
            Some(thread) => thread.model.clone(),
            None => match model_in_effect(spec, settings) {
                Ok(model) => model,
                Err(error) => {
                    return Ok(Admission::End(RunOutcome::failed(Reason::Configuration, error)));
                }
            },
        };
        row.run.served_by = Some(model.clone()).into();
        if !row.run.rehearsal {
            self.take_turn(row, thread, model, now)?;
        }
        Ok(Admission::Start)
    }

    fn take_turn(
        &mut self,
        row: &mut RunRow,
        thread: Option<Thread>,
        model: ModelChoice,
        now: Timestamp,
    ) -> Result<()> {
        let opener = (row.run.plan_id.clone(), row.run.plan_revision);
        let thread =
            thread.unwrap_or_else(|| Thread::new(ThreadId::random(), opener, model.clone(), now));
        row.run.thread_id = Some(thread.id.clone());
        row.run.disposition = row.steers.then_some(Disposition::Started);
        row.turn = Some(thread.turns);
        let active_run = Some(row.run.run_id.clone());
        self.put_thread(&Thread {
            model,
            active_run,
            turns: thread.turns + 1,
            updated_at: now,
            ..thread
        })
    }
}

/// Whether a slot's run has waited to start for longer than `max_late`. Jitter is no lateness.
pub(super) fn is_too_late(row: &RunRow, spec: &PlanSpec, now: Timestamp) -> bool {
    let jitter = spec.policy.jitter.map(|jitter| jitter.get()).unwrap_or_default();
    row.run.trigger.is_by_rule() && now > later(row.run.due_at, spec.policy.max_late.get() + jitter)
}

/// Whether a slot's run has waited to start until the active hours are over.
fn is_after_hours(row: &RunRow, spec: &PlanSpec, now: Timestamp) -> bool {
    row.run.trigger == Trigger::Scheduled
        && now > later(row.ready_at, ON_TIME)
        && spec.policy.active_hours.is_some_and(|hours| !hours.contains(now, &spec.zone()))
}

/// The same for a run that an outage has kept from any reply.
fn is_after_hours_unserved(row: &RunRow, spec: &PlanSpec, now: Timestamp) -> bool {
    row.run.reason == Some(Reason::Outage)
        && row.run.usage == Usage::default()
        && is_after_hours(row, spec, now)
}

pub(super) fn model_in_effect(spec: &PlanSpec, settings: &Settings) -> Result<ModelChoice, String> {
    debug_assert!(!matches!(spec.target, Target::Binding(_)), "a bound plan follows its thread");
    let project = settings.project(&spec.project).unwrap_or_default();
    let chosen = ModelResolver { settings, project: &project }.in_effect(spec);
    chosen.map_err(|fault| {
        format!("The plan follows the default model. {}: {}", fault.field, fault.message)
    })
}
