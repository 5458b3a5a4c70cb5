//! Turns an event into a run or a record, as `fire` does with a slot.

use std::time::Duration;

use jiff::Timestamp;
use rota_core::digest;
use rota_core::error::Result;
use rota_core::event::{self, EventLoss, Payload, leader};
use rota_core::firing::{self, Firing};
use rota_core::id::PlanId;
use rota_core::plan::{Plan, PlanSpec};
use rota_core::run::{Reason, Run, RunOutcome, Trigger};

use crate::sql::Row;
use crate::{RunRow, Tx, params};

/// The key under which an event has at most one run. A sender's id may be long, or a secret.
pub fn event_key(id: &str) -> String {
    format!("event:{}", &digest::of_text(id)[..32])
}

impl Tx<'_> {
    /// The caller knows that no event has come under `key` before. The inner error is a request's
    /// refusal, whose notice must still commit.
    pub fn accept_event(
        &mut self,
        mut plan: Plan,
        key: String,
        payload: &Payload,
        now: Timestamp,
    ) -> Result<Result<RunRow>> {
        let trigger = match payload {
            Payload::Request(_) => Trigger::Webhook,
            Payload::Output(_) => Trigger::After,
        };
        let row = RunRow::new(Run::queued(&plan, trigger, now), &plan.spec, now);
        let (recent, unfinished) = (self.recent_events(&plan, now)?, self.unfinished(&plan.id)?);
        let firing = event::admit(&plan, recent, unfinished, now);
        let is_full =
            firing == Firing::Skip(Reason::Overlap) && firing::is_full(&plan.spec, unfinished);
        if is_full {
            self.add_loss_notice(EventLoss::Full, (&plan.id, &plan.spec), now)?;
        }
        // A sender can try again, and an earlier plan's end cannot.
        if trigger == Trigger::Webhook {
            let room = if is_full { Err(event::full()) } else { Ok(()) };
            if let Err(refusal) = room.and(event::check_rate(&plan.spec, recent, now)) {
                return Ok(Err(refusal));
            }
        }
        if let Firing::Skip(reason) = firing {
            self.put_arrival(&row.run, &key, None)?;
            return self.finish(row, &plan.spec, RunOutcome::skipped(reason), now).map(Ok);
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
        let ready_at = event::ready_at(&plan, recent, now);
        self.enqueue(RunRow { trigger_key: Some(key), ready_at, ..row }, &plan.spec, now).map(Ok)
    }

    pub(super) fn add_loss_notice(
        &mut self,
        loss: EventLoss,
        (id, spec): (&PlanId, &PlanSpec),
        now: Timestamp,
    ) -> Result<()> {
        const DAY: Duration = Duration::from_secs(24 * 3600);
        let is_news = self.execute(
            "INSERT INTO daily_notices (plan_id, subject, at) VALUES ($1, $2, $3)
             ON CONFLICT (plan_id, subject) DO UPDATE SET at = $3 WHERE daily_notices.at <= $4",
            params![id, loss, now, firing::earlier(now, DAY)],
        )?;
        if is_news == 0 {
            return Ok(());
        }
        self.add_plan_notice(loss.notice(id, spec), (id, &spec.name), now)
    }

    pub fn has_unchecked_event_plans(&mut self) -> Result<bool> {
        Ok(self.count("SELECT COUNT(*) FROM unchecked_event_plans", &[])? > 0)
    }

    /// Tells of the plans that skip events because that was the default when they were stored.
    pub fn check_event_plans(&mut self, now: Timestamp) -> Result<()> {
        for id in self.all("SELECT plan_id FROM unchecked_event_plans", &[], Row::take)? {
            // A plan that cannot be read has a notice of its own.
            if let Ok(Some(plan)) = self.plan(&id)
                && event::skips_events(&plan.spec)
            {
                self.add_loss_notice(EventLoss::Skips, (&id, &plan.spec), now)?;
            }
        }
        self.submit("DELETE FROM unchecked_event_plans", &[])
    }

    /// Starts the plans that await this end. It is part of the end's own commit, so no crash can
    /// come between them.
    pub(super) fn trigger_dependents(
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
                self.accept_event(plan, key, &Payload::of_run(output, error), now)??;
            }
        }
        Ok(())
    }
}
