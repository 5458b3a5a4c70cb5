//! Ends a run. Its record, its plan's counts, its thread, its deliveries and the runs that follow
//! it commit together.

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::event::EventLoss;
use rota_core::plan::{PlanSpec, PlanState, RunAs, Suspension};
use rota_core::run::{Reason, RunDetail, RunOutcome, Status};
use rota_core::text::head;

use super::spend::Charge;
use crate::meter::Metered;
use crate::{RunRow, Tx, params};

/// How much of its output a run passes on to the next.
const LAST_OUTPUT_BYTES: usize = 4096;

impl Tx<'_> {
    pub(crate) fn finish(
        &mut self,
        mut row: RunRow,
        spec: &PlanSpec,
        outcome: RunOutcome,
        now: Timestamp,
    ) -> Result<RunRow> {
        let was_stored = row.seq > 0;
        self.settle(&mut row, Charge::Presumed, now)?;
        (row.run.status, row.run.reason) = (outcome.status, outcome.reason);
        (row.run.finished_at, row.wake_at, row.wait) = (Some(now), None, None);
        self.write_run(&mut row, Some(&outcome))?;
        self.meter(Metered::Ended(outcome.status));
        if was_stored {
            self.free_thread(&row, now)?;
            self.queue_next(&row.run.plan_id, now)?;
        }
        let RunOutcome { output, error, is_outage, .. } = outcome;
        let deliveries = if was_stored { self.deliveries_of(row.seq)? } else { Vec::new() };
        let mut run =
            RunDetail { run: row.run.clone(), output, error, waiting_for: None, deliveries };
        self.announce(&row, spec, &mut run, now)?;
        if row.run.trigger.is_event()
            && row.run.status == Status::Skipped
            && matches!(row.run.reason, Some(Reason::Missed | Reason::Quota))
        {
            self.add_loss_notice(EventLoss::TooLate, (&row.run.plan_id, spec), now)?;
        }
        // An outage says nothing against the plan.
        if row.is_plans_own() && !(is_outage && row.run.status == Status::Failed) {
            self.count_outcome(&row, spec, run.output.as_deref(), now)?;
        }
        self.trigger_dependents(&row, (run.output.as_deref(), run.error.as_deref()), now)?;
        Ok(row)
    }

    /// Frees the run's thread, and puts the first run that was parked behind it back in the queue.
    /// That one's own end does the same for the next.
    fn free_thread(&mut self, row: &RunRow, now: Timestamp) -> Result<()> {
        let Some(thread) = &row.run.thread_id else { return Ok(()) };
        self.submit(
            "UPDATE threads SET active_run_id = NULL, updated_at = $3
             WHERE thread_id = $1 AND active_run_id = $2",
            params![thread, row.run.run_id, now],
        )?;
        let parked =
            "thread_id = $1 AND finished_at IS NULL AND status = 'queued' AND wake_at IS NULL
                      ORDER BY seq LIMIT 1";
        let next = self.runs_where(parked, params![thread])?.pop();
        // Input in a thread keeps its order. A plan's own next run goes behind other plans'.
        next.map_or(Ok(()), |next| {
            let at = if next.steers || next.input.is_some() { next.ready_at.min(now) } else { now };
            self.put_run(&mut RunRow { wake_at: Some(at), ..next })
        })
    }

    /// Whether the precheck failed in the last run that started before this one.
    fn follows_a_failed_precheck(&mut self, row: &RunRow) -> Result<bool> {
        let sql = "SELECT status, reason FROM runs WHERE plan_id = $1 AND seq < $2
                   AND started_at IS NOT NULL ORDER BY seq DESC LIMIT 1";
        let before = self.first(sql, params![row.run.plan_id, row.seq], |row| {
            Ok((row.take::<Status>()?, row.take::<Option<Reason>>()?))
        })?;
        Ok(before == Some((Status::Failed, Some(Reason::Precheck))))
    }

    fn count_outcome(
        &mut self,
        row: &RunRow,
        spec: &PlanSpec,
        output: Option<&str>,
        now: Timestamp,
    ) -> Result<()> {
        let (id, is_scheduled) = (&row.run.plan_id, row.run.trigger.is_by_rule());
        match (row.run.status, row.run.reason) {
            (Status::Succeeded, reason) => {
                let reset = if is_scheduled { ", failures = 0" } else { "" };
                let sql =
                    format!("UPDATE plans SET last_success_at = $2{reset} WHERE plan_id = $1");
                self.submit(&sql, params![id, now])?;
                let is_read_again = spec.run_as != RunAs::Notify && reason.is_none();
                if let Some(output) = output.filter(|_| is_read_again) {
                    let start = head(output, LAST_OUTPUT_BYTES).to_owned();
                    self.change_memory(id, |memory| memory.last_output = start)?;
                }
            }
            // The plan is not at fault when the quota runs out.
            (Status::Failed, Some(Reason::Quota)) => {}
            (Status::Failed | Status::Uncertain, _) if is_scheduled => {
                let Some(mut plan) = self.plan(id)? else { return Ok(()) };
                plan.failures = plan.failures.saturating_add(1);
                let is_live = matches!(plan.state(), PlanState::Active | PlanState::Paused);
                if is_live && plan.failures >= plan.spec.policy.suspend_after_failures {
                    return self.suspend(plan, Suspension::Failures, now);
                }
                self.put_plan_state(&plan)?;
            }
            // It was counted for `max_runs` when it fired, and skips do not count.
            (Status::Skipped, _) if is_scheduled && row.trigger_key.is_some() => {
                let Some(mut plan) = self.plan(id)? else { return Ok(()) };
                // A quiet monitor may never succeed, and its rare faults are then no row of failures.
                if plan.failures > 0
                    && row.run.reason == Some(Reason::Precheck)
                    && self.follows_a_failed_precheck(row)?
                {
                    plan.failures = 0;
                }
                let had_run_out = plan.runs_left() == 0;
                plan.run_count = plan.run_count.saturating_sub(1);
                if had_run_out {
                    plan.arm(now.max(row.run.due_at));
                }
                self.put_plan_state(&plan)?;
            }
            _ => {}
        }
        Ok(())
    }
}
