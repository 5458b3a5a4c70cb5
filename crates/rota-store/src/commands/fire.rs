//! Turns due slots into runs or records, and advances their plans in the same transaction.

use std::ops::Range;

use jiff::Timestamp;
use rota_core::error::{Code, Result};
use rota_core::firing::{self, DuringOutage, Firing, Unfinished};
use rota_core::id::PlanId;
use rota_core::journal::Transcript;
use rota_core::notice::Notice;
use rota_core::plan::{Plan, PlanState, Suspension};
use rota_core::run::{Reason, Run, RunOutcome, Trigger};
use rota_core::step;
use rota_schedule::Schedule;

use crate::sql::Row;
use crate::writer::bug;
use crate::{RunRow, Tx, params, slot_key};

/// About how many runs one command makes. More would keep requests and deliveries waiting.
const BATCH: usize = 256;

impl Tx<'_> {
    pub fn fire(&mut self, now: Timestamp) -> Result<()> {
        let sql = "SELECT plan_id FROM plans WHERE due_at <= $1 ORDER BY due_at, plan_id LIMIT $2";
        let ids = self.all(sql, params![now, BATCH], Row::take::<PlanId>)?;
        // A savepoint for each plan is dear, and is needed only to find one that is damaged.
        match self.attempt(|tx| tx.fire_each(&ids, |tx, id| tx.fire_stored(id, now)))? {
            Ok(()) => {}
            Err(error) if error.code == Code::Unavailable => return Err(error),
            Err(_) => self.fire_each(&ids, |tx, id| tx.fire_or_suspend(id, now))?,
        }
        let next = self.next_slot()?;
        self.wakeups.slots.add(next);
        Ok(())
    }

    /// Stops once the batch is full. `fire` returns how many runs and records it made.
    fn fire_each(
        &mut self,
        ids: &[PlanId],
        fire: impl Fn(&mut Self, &PlanId) -> Result<usize>,
    ) -> Result<()> {
        let mut made = 0;
        for id in ids {
            made += fire(self, id)?;
            if made >= BATCH {
                break;
            }
        }
        Ok(())
    }

    fn fire_stored(&mut self, id: &PlanId, now: Timestamp) -> Result<usize> {
        self.plan(id)?.map_or_else(|| Err(bug()), |plan| self.fire_plan(plan, now))
    }

    fn fire_or_suspend(&mut self, id: &PlanId, now: Timestamp) -> Result<usize> {
        match self.attempt(|tx| tx.fire_stored(id, now))? {
            Err(error) if error.code != Code::Unavailable => {
                self.suspend_damaged_plan(id, now).map(|()| 0)
            }
            made => made,
        }
    }

    /// Fires one plan if it is due, so that an edit just after a slot does not lose that slot.
    pub fn fire_if_due(&mut self, plan: Plan, now: Timestamp) -> Result<Plan> {
        if plan.next_due_at().is_none_or(|due| due > now) {
            return Ok(plan);
        }
        self.fire_plan(plan.clone(), now)?;
        Ok(self.plan(&plan.id)?.unwrap_or(plan))
    }

    /// Returns how many runs and records it made.
    fn fire_plan(&mut self, mut plan: Plan, now: Timestamp) -> Result<usize> {
        let (Some(pending), Ok(schedule)) = (plan.next_slot, plan.spec.compile()) else {
            return self.suspend(plan, Suspension::Broken, now).map(|()| 1);
        };
        let (policy, zone, stored_state) = (&plan.spec.policy, schedule.zone(), plan.state());
        let due = firing::due(&schedule, policy, pending, now);
        // After the clock went back and the plan was re-armed, a slot can come round again.
        let missed = match due.missed {
            0 => 0,
            count => {
                let end = due.slots.first().copied().or(due.next).unwrap_or(Timestamp::MAX);
                self.slots_left(&plan.id, &schedule, pending..end, count)?
            }
        };
        let mut unfinished = self.unfinished(&plan.id)?;
        let (mut superseded, mut catching_up) = (None, due.catching_up);
        match self.run_in_an_outage(&plan, unfinished)? {
            Some((old, DuringOutage::TakesItsPlace)) => {
                (superseded, unfinished) = (Some(old), Unfinished::default());
            }
            Some((_, DuringOutage::Queues)) => catching_up = true,
            None => {}
        }
        let mut firings: Vec<(Timestamp, Firing)> = Vec::new();
        let is_run = |firing: &Firing| !matches!(firing, Firing::Skip(_));
        for slot in due.slots {
            if plan.runs_left() == 0 {
                break;
            }
            if self.was_run(&plan.id, &slot_key(slot))? {
                continue;
            }
            let is_day_full = match policy.max_runs_per_day {
                Some(most) => {
                    let day = zone.day(slot);
                    let new =
                        firings.iter().filter(|(at, f)| day.contains(at) && is_run(f)).count();
                    self.slots_run(&plan.id, day)? + new as u64 >= u64::from(most)
                }
                None => false,
            };
            let firing = if !firing::in_active_hours(policy, zone, slot, now) {
                Firing::Skip(Reason::InactiveHours)
            } else if is_day_full {
                Firing::Skip(Reason::MaxRunsPerDay)
            } else {
                firing::on_overlap(&plan.spec, catching_up, unfinished)
            };
            if is_run(&firing) {
                plan.run_count = plan.run_count.saturating_add(1);
                unfinished.unstarted += 1;
            }
            firings.push((slot, firing));
        }
        plan.next_slot = due.next.filter(|_| plan.runs_left() > 0);
        (plan.armed_at, plan.stranded) = (now, false);
        // Before any run is made, since one that ends at once changes the plan again.
        self.put_plan_state_over(&plan, stored_state)?;

        let row = |slot| RunRow::new(Run::queued(&plan, Trigger::Scheduled, slot), &plan.spec, now);
        if missed > 0 {
            let mut record = row(pending);
            record.run.missed_count = missed;
            self.finish(record, &plan.spec, RunOutcome::skipped(Reason::Missed), now)?;
        }
        for &(slot, firing) in &firings {
            if let Firing::Skip(reason) = firing {
                self.finish(row(slot), &plan.spec, RunOutcome::skipped(reason), now)?;
                continue;
            }
            if let Some(old) = superseded.take() {
                let spec = self.revision(&plan.id, old.run.plan_revision)?;
                let outcome = step::superseded(&self.state(old.seq, Transcript::default())?);
                self.finish(old, &spec, outcome, now)?;
            }
            if firing == Firing::CancelThenQueue {
                for old in self.open_runs(&plan.id)? {
                    self.cancel(old, Some(Reason::Replaced), now)?;
                }
            }
            let ready_at = firing::jittered(&plan.id, &plan.spec.policy, slot);
            let run = RunRow { trigger_key: Some(slot_key(slot)), ready_at, ..row(slot) };
            self.enqueue(run, &plan.spec, now)?;
        }
        Ok(firings.len().max(1))
    }

    /// The plan's started run, if it waits for an outage in a way that bears on a new slot.
    fn run_in_an_outage(
        &mut self,
        plan: &Plan,
        unfinished: Unfinished,
    ) -> Result<Option<(RunRow, DuringOutage)>> {
        if unfinished.started != 1 {
            return Ok(None);
        }
        Ok(self.first_open_run(&plan.id)?.and_then(|row| {
            let rule =
                firing::during_outage(&plan.spec, row.run.trigger, &row.wait.as_ref()?.cause)?;
            (rule == DuringOutage::Queues || unfinished.unstarted == 0).then_some((row, rule))
        }))
    }

    /// How many of the `count` slots in a range have had no run. An earlier rule's runs may lie
    /// between them.
    fn slots_left(
        &mut self,
        id: &PlanId,
        schedule: &Schedule,
        range: Range<Timestamp>,
        count: u64,
    ) -> Result<u64> {
        let sql = "SELECT due_at FROM runs WHERE plan_id = $1 AND trigger_key >= $2
                     AND trigger_key < $3 AND trigger_key IS NOT NULL AND status <> 'skipped'";
        let keys = params![id, slot_key(range.start), slot_key(range.end)];
        let ran = self.all(sql, keys, Row::take::<Timestamp>)?.into_iter();
        let ran = ran.filter(|at| schedule.next_after(firing::just_before(*at)) == Some(*at));
        Ok(count.saturating_sub(ran.count() as u64))
    }

    /// A plan whose record cannot be read must not stop the others.
    fn suspend_damaged_plan(&mut self, id: &PlanId, now: Timestamp) -> Result<()> {
        tracing::error!(plan_id = %id, "a plan's record cannot be read, so it is suspended");
        let old = self.stored_state(id)?;
        self.tally_plan(old, old.and(Some(PlanState::Suspended)))?;
        let sql = "UPDATE plans SET state = $2, suspended = $3, due_at = $4 WHERE plan_id = $1";
        self.execute(sql, params![id, PlanState::Suspended, Suspension::Broken, i64::MAX])?;
        let name =
            self.value::<String>("SELECT name_key FROM plans WHERE plan_id = $1", params![id])?;
        let name = name.unwrap_or_default();
        self.add_plan_notice(Notice::of_damage(id, &name), (id, &name), now)
    }
}
