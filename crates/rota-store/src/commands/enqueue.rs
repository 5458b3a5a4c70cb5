//! Puts a run in the queue.

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::firing::takes_turns;
use rota_core::plan::PlanSpec;
use rota_core::run::Ending;

use crate::{RunRow, Tx};

impl Tx<'_> {
    /// A plain message has no effect but its delivery, so it needs no worker and ends here.
    pub fn enqueue(&mut self, mut row: RunRow, spec: &PlanSpec, now: Timestamp) -> Result<RunRow> {
        if spec.is_plain_message()
            && row.ready_at <= now
            && !self.is_behind_another(&row, spec)?
            && self.drain_of(None, now)?.is_none()
        {
            row.run.started_at = Some(now);
            self.meter_start(&row, now);
            let text = match self.payload(&row.run)? {
                Some(payload) => payload.for_people(&spec.instructions),
                None => spec.instructions.clone(),
            };
            return self.finish(row, spec, Ending::succeeded(text), now);
        }
        row.wake_at = Some(row.ready_at);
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
}
