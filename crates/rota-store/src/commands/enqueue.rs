//! Puts a run in the queue, or in line behind the other runs of its plan.

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::event;
use rota_core::firing::takes_turns;
use rota_core::id::PlanId;
use rota_core::plan::PlanSpec;
use rota_core::run::{RunOutcome, Trigger};

use crate::{RunRow, Tx, params};

impl Tx<'_> {
    /// A plain message has no effect but its delivery, so it needs no worker and ends here.
    pub fn enqueue(&mut self, mut row: RunRow, spec: &PlanSpec, now: Timestamp) -> Result<RunRow> {
        let is_ready = row.ready_at <= now;
        let is_behind = is_ready && self.is_behind_another(&row, spec)?;
        if spec.is_plain_message()
            && is_ready
            && !is_behind
            && !self.awaits_its_plan(&row, spec)?
            && self.drain_of(None, now)?.is_none()
        {
            row.run.started_at = Some(now);
            self.meter_start(&row, now);
            let text = match self.payload(&row.run)? {
                Some(payload) => payload.for_people(&spec.instructions),
                None => spec.instructions.clone(),
            };
            return self.finish(row, spec, RunOutcome::succeeded(text), now);
        }
        // With one run of each plan in the queue, plans take turns.
        let is_parked = is_behind
            || is_ready
                && starts_side_by_side(&row, spec)
                && row.run.trigger != Trigger::Manual
                && self.has_a_run_in_line(&row.run.plan_id, now)?;
        row.wake_at = (!is_parked).then_some(row.ready_at);
        self.put_run(&mut row)?;
        Ok(row)
    }

    /// Whether an earlier run of its plan must end first.
    pub(super) fn is_behind_another(&mut self, row: &RunRow, spec: &PlanSpec) -> Result<bool> {
        if !takes_turns(spec) || !row.is_plans_own() {
            return Ok(false);
        }
        Ok(self.first_open_run(&row.run.plan_id)?.is_some_and(|first| first.seq != row.seq))
    }

    /// Whether it is an event that waits for its plan to be resumed.
    pub(super) fn awaits_its_plan(&mut self, row: &RunRow, spec: &PlanSpec) -> Result<bool> {
        Ok(event::must_run(row.run.trigger, spec)
            && self.plan(&row.run.plan_id)?.is_some_and(|plan| event::holds_its_events(&plan)))
    }

    /// Moves the first run in a plan's line to the back of the queue, unless it is there already.
    pub(super) fn queue_next(&mut self, plan: &PlanId, now: Timestamp) -> Result<()> {
        let clause = "plan_id = $1 AND finished_at IS NULL AND started_at IS NULL AND rehearsal = 0
                        AND input IS NULL AND (wake_at IS NULL OR ready_at <= $2) ORDER BY seq LIMIT 1";
        match self.runs_where(clause, params![plan, now])?.pop() {
            Some(next) if next.wake_at.is_none() => {
                self.put_run(&mut RunRow { wake_at: Some(now), ..next })
            }
            _ => Ok(()),
        }
    }

    /// Has the run at the head of a plan's line looked at again, since the plan has changed.
    pub(super) fn review_first_run(&mut self, plan: &PlanId, now: Timestamp) -> Result<()> {
        let is_held = |row: &RunRow| row.run.started_at.is_none() && row.ready_at <= now;
        match self.first_open_run(plan)?.filter(|row| is_held(row) && row.wake_at > Some(now)) {
            Some(first) => self.put_run(&mut RunRow { wake_at: Some(now), ..first }),
            None => Ok(()),
        }
    }
}

/// Whether the next run of its plan may start as soon as this one has.
pub(super) fn starts_side_by_side(row: &RunRow, spec: &PlanSpec) -> bool {
    row.is_plans_own() && !takes_turns(spec) && !spec.is_bound()
}
