//! Turns an event into a run or a record, as `fire` does with a slot.

use jiff::Timestamp;
use rota_core::digest;
use rota_core::error::Result;
use rota_core::event::{self, Payload, leader};
use rota_core::firing::{self, Firing};
use rota_core::plan::Plan;
use rota_core::run::{Ending, Reason, Run, Trigger};

use crate::{RunRow, Tx};

/// The key under which an event has at most one run. A sender's id may be long, or a secret.
pub fn event_key(id: &str) -> String {
    format!("event:{}", &digest::of_text(id)[..32])
}

impl Tx<'_> {
    /// The caller knows that no event has come under `key` before.
    pub fn arrive(
        &mut self,
        mut plan: Plan,
        key: String,
        payload: &Payload,
        now: Timestamp,
    ) -> Result<RunRow> {
        let trigger = match payload {
            Payload::Request(_) => Trigger::Webhook,
            Payload::Output(_) => Trigger::After,
        };
        let row = RunRow::new(Run::queued(&plan, trigger, now), &plan.spec, now);
        let (recent, unfinished) = (self.recent_events(&plan, now)?, self.unfinished(&plan.id)?);
        let firing = event::admit(&plan, recent, unfinished, now);
        if let Firing::Skip(reason) = firing {
            self.put_arrival(&row.run, &key, None)?;
            return self.finish(row, &plan.spec, Ending::skipped(reason), now);
        }
        plan.run_count = plan.run_count.saturating_add(1);
        // Before any run is made or ended, since that changes the plan again.
        self.put_plan_state(&plan)?;
        if firing == Firing::CancelThenQueue {
            for old in self.open_runs(&plan.id)? {
                self.cancel(old, Some(Reason::Replaced), now)?;
            }
        }
        self.put_arrival(&row.run, &key, Some(payload))?;
        let ready_at = firing::jittered(&plan.id, &plan.spec.policy, now);
        self.enqueue(RunRow { trigger_key: Some(key), ready_at, ..row }, &plan.spec, now)
    }

    /// Starts the plans that await this end. It is part of the end's own commit, so no crash can
    /// come between them.
    pub(super) fn pass_on(
        &mut self,
        row: &RunRow,
        (output, error): (Option<&str>, Option<&str>),
        now: Timestamp,
    ) -> Result<()> {
        let run = &row.run;
        if run.trigger.is_event() {
            self.drop_payload(&run.run_id)?;
        }
        if !row.is_plans_own() {
            return Ok(());
        }
        for plan in self.followers(&run.plan_id)? {
            if leader::awaits(&plan.spec, run.status) {
                let key = event_key(run.run_id.as_str());
                self.arrive(plan, key, &Payload::of_run(output, error), now)?;
            }
        }
        Ok(())
    }
}
