//! Deals with a clock that has gone back.

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::firing::{ON_TIME, later};
use rota_core::id::PlanId;
use rota_core::notice::{LONGEST_REDELIVERY_DELAY, Notice};
use rota_core::plan::Plan;
use rota_core::run::Reason;

use crate::sql::Row;
use crate::{Tx, params};

const BATCH: usize = 256;

impl Tx<'_> {
    /// Looks at what was written "in the future". Work that only waits for the clock is released.
    /// A plan's slot never moves back by itself, since the clock may be wrong now rather than
    /// before: the plan is marked, and somebody is told. Returns whether there is more to look at.
    pub fn check_clock(&mut self, now: Timestamp) -> Result<bool> {
        let future = later(now, ON_TIME);
        // A jitter or a retry is rightly in the future, unless the slot or the fault is there too.
        let runs = self.execute(
            "UPDATE runs SET wake_at = $1, ready_at = CASE WHEN ready_at < $1 THEN ready_at ELSE $1 END
             WHERE wake_at > $1 AND (status = 'queued' OR reason IN ('quota', 'auth'))
               AND (started_at IS NULL AND (due_at > $2 OR triggered_by = 'backfill')
                 OR EXISTS (SELECT 1 FROM events WHERE run_seq = runs.seq AND at > $2))",
            params![now, future],
        )?;
        self.wakeups.runs.add((runs > 0).then_some(now));
        for reason in [Reason::Outage, Reason::Budget] {
            self.wake_held(reason, usize::MAX, now)?;
        }
        let deliveries = self.execute(
            "UPDATE deliveries SET next_at = $1, created_at = $1
             WHERE next_at IS NOT NULL AND (created_at > $2 OR next_at > $3)",
            params![now, future, later(future, LONGEST_REDELIVERY_DELAY)],
        )?;
        self.wakeups.deliveries.add((deliveries > 0).then_some(now));

        let sql = "SELECT plan_id FROM plans WHERE armed_at > $1 LIMIT $2";
        let ids = self.all(sql, params![future, BATCH], Row::take::<PlanId>)?;
        for id in &ids {
            self.execute("UPDATE plans SET armed_at = $2 WHERE plan_id = $1", params![id, now])?;
            let Ok(Some(mut plan)) = self.plan(id) else { continue };
            let is_held = !plan.spec.enabled || plan.suspended.is_some();
            if !plan.stranded && !is_held && self.would_miss_a_slot(&plan, now)? {
                plan.stranded = true;
                self.put_plan_state(&plan)?;
                self.add_plan_notice(Notice::of_stranding(&plan), (id, &plan.spec.name), now)?;
            }
        }
        Ok(ids.len() == BATCH)
    }

    /// Whether a slot that has had no run lies between now and the one that the plan waits for.
    fn would_miss_a_slot(&mut self, plan: &Plan, now: Timestamp) -> Result<bool> {
        let Some(schedule) = plan.spec.compile().ok().filter(|_| plan.runs_left() > 0) else {
            return Ok(false);
        };
        let pending = plan.next_slot.unwrap_or(Timestamp::MAX);
        let passed_over: Vec<_> =
            schedule.slots_after(now).take_while(|slot| *slot < pending).take(BATCH).collect();
        let all_ran = self.slots_run(&plan.id, now..pending)? >= passed_over.len() as u64;
        // Slots that did run still mean a long silence, which somebody should know about.
        Ok(!all_ran || plan.next_slot.is_some() && !passed_over.is_empty())
    }
}
