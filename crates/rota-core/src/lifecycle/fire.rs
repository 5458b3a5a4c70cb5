//! Turns a plan's due slots into runs or records of skips, and moves the plan on to its next slot.

use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use rota_schedule::Schedule;

use super::plans::suspend;
use super::{Change, Changes, Command, Selection, StopCause};
use crate::base::{ON_TIME, just_before, later};
use crate::plan::{Missed, Plan, PlanSpec, Policy, Suspension};
use crate::run::{Reason, RunOutcome, RunRecord, Trigger};
use crate::trigger::firing::{self, Due, DuringOutage, Firing, Unfinished};

pub struct FireFacts {
    pub plan: Plan,
    pub unfinished: Unfinished,
    /// The plan's oldest unfinished run, if any has started.
    pub oldest: Option<RunRecord>,
    /// When each run in [`slots_to_know`] was due, less those that were skipped. After the clock
    /// went back and the plan was re-armed, a slot can come round again.
    pub already_run: Vec<Timestamp>,
}

/// The slots whose runs bear on firing a plan now.
pub fn slots_to_know(plan: &Plan, now: Timestamp) -> Range<Timestamp> {
    let pending = plan.next_slot.unwrap_or(now);
    match plan.spec.policy.max_runs_per_day.map(|_| plan.spec.zone()) {
        Some(zone) => zone.day(pending).start..zone.day(now).end,
        None => pending..later(now, ON_TIME),
    }
}

pub fn fire(facts: FireFacts, now: Timestamp) -> Changes {
    let FireFacts { mut plan, mut unfinished, oldest, mut already_run } = facts;
    let mut changes = Changes::at(now);
    let (Some(pending), Ok(schedule)) = (plan.next_slot, plan.spec.compile()) else {
        suspend(plan, Suspension::Broken, &mut changes);
        return changes;
    };
    let (spec, was) = (Arc::new(plan.spec.clone()), plan.state());
    let (policy, zone) = (&spec.policy, schedule.zone());
    let due = firing::due(&schedule, policy, pending, now);
    let run_of =
        |plan: &Plan, due_at| RunRecord { due_at, ..RunRecord::new(plan, Trigger::Slot, now) };

    let missed_count = count_missed(&due, &schedule, pending, &already_run);
    if missed_count > 0 {
        let record = RunRecord { missed_count, ..run_of(&plan, pending) };
        let outcome = skipped_as_late(&spec, Reason::Missed, !due.slots.is_empty());
        changes.finish(record, &spec, outcome);
    }

    let (mut superseded, mut catching_up) = (None, due.catching_up);
    match oldest.and_then(|run| Some((outage_rule(&run, &spec, unfinished)?, run.id))) {
        Some((DuringOutage::TakesItsPlace, run)) => {
            (superseded, unfinished) = (Some(run), Unfinished::default())
        }
        Some((DuringOutage::Queues, _)) => catching_up = true,
        None => {}
    }
    let last = due.slots.last().copied();
    for slot in due.slots {
        if plan.runs_left() == 0 || already_run.contains(&slot) {
            continue;
        }
        let is_day_full = policy.max_runs_per_day.is_some_and(|most| {
            let day = zone.day(slot);
            already_run.iter().filter(|at| day.contains(at)).count() >= most as usize
        });
        let firing = if !firing::in_active_hours(policy, zone, slot, now) {
            Firing::Skip(Reason::InactiveHours)
        } else if is_day_full {
            Firing::Skip(Reason::MaxRunsPerDay)
        } else {
            firing::on_overlap(&spec, catching_up, unfinished)
        };
        if let Firing::Skip(reason) = firing {
            let is_late = reason == Reason::InactiveHours
                && firing::in_active_hours(policy, zone, slot, slot);
            let outcome = if is_late {
                skipped_as_late(&spec, reason, Some(slot) != last)
            } else {
                RunOutcome::skipped(reason)
            };
            changes.finish(run_of(&plan, slot), &spec, outcome);
            continue;
        }
        plan.run_count = plan.run_count.saturating_add(1);
        unfinished.unstarted += 1;
        already_run.push(slot);
        changes.then.extend(superseded.take().map(|run| Command::Stop(run, StopCause::Superseded)));
        changes.then.extend(replacement(&plan, firing));
        let run =
            RunRecord { ready_at: firing::jittered(&plan.id, policy, slot), ..run_of(&plan, slot) };
        changes.then.push(Command::Enqueue(run.into(), spec.clone()));
    }
    plan.next_slot = due.next.filter(|_| plan.runs_left() > 0);
    (plan.armed_at, plan.ahead_of_clock) = (now, false);
    changes.write(Change::PlanState { plan: plan.into(), was });
    changes
}

/// What cancels the runs that a new one replaces, if it does.
pub(super) fn replacement(plan: &Plan, firing: Firing) -> Option<Command> {
    let cause = StopCause::Cancel(Some(Reason::Replaced));
    (firing == Firing::CancelThenQueue)
        .then(|| Command::StopRuns(plan.id.clone(), Selection::All, cause))
}

/// What becomes of a new slot, if the plan's one started run waits for an outage to end.
fn outage_rule(run: &RunRecord, spec: &PlanSpec, unfinished: Unfinished) -> Option<DuringOutage> {
    let rule = firing::during_outage(spec, &run.trigger, &run.state.wait()?.cause)?;
    (unfinished.started == 1 && (rule == DuringOutage::Queues || unfinished.unstarted == 0))
        .then_some(rule)
}

/// How many of the missed slots have had no run. An earlier rule's runs may lie between them.
fn count_missed(
    due: &Due,
    schedule: &Schedule,
    pending: Timestamp,
    already_run: &[Timestamp],
) -> u64 {
    let missed = pending..due.slots.first().copied().or(due.next).unwrap_or(Timestamp::MAX);
    let is_a_slot = |at: Timestamp| schedule.next_after(just_before(at)) == Some(at);
    let ran = already_run.iter().filter(|at| missed.contains(at) && is_a_slot(**at));
    due.missed.saturating_sub(ran.count() as u64)
}

/// The outcome of a slot that came too late to run. That is news unless a later slot does its work,
/// or the owner chose to skip late slots.
pub(super) fn skipped_as_late(spec: &PlanSpec, reason: Reason, is_replaced: bool) -> RunOutcome {
    let is_chosen = spec.policy.missed == Missed::Skip
        || spec.policy.max_late.get() < Policy::default_for(spec.run_as()).max_late.get();
    let limit = if reason == Reason::Missed { "max_late" } else { "active_hours" };
    let why = format!("rota could not start it within policy.{limit}.");
    RunOutcome { error: (!is_chosen && !is_replaced).then_some(why), ..RunOutcome::skipped(reason) }
}
