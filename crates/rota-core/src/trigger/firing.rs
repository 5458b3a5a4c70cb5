//! What becomes of each slot: a run, or a record of why not.

#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;
use rota_schedule::{Schedule, Zone};

use crate::base::{ON_TIME, PlanId, digest, earlier, just_before, later};
use crate::plan::{Missed, Overlap, PlanSpec, Policy};
use crate::run::{Reason, Trigger, WaitCause};

/// The most runs that one plan may have waiting to start, and so the most that it catches up.
pub const MAX_BACKLOG: usize = 1000;

/// The most events that one plan may have waiting to start.
pub const MAX_QUEUED_EVENTS: usize = 10_000;

/// The slots that have come due, sorted into those to run and those that are lost.
#[derive(Clone, Debug, PartialEq)]
pub struct Due {
    /// How many slots, from the pending one on, collapse into one record.
    pub missed: u64,
    pub slots: Vec<Timestamp>,
    /// These runs go one after another, whatever `overlap` says of a slot that comes on time.
    pub catching_up: bool,
    pub next: Option<Timestamp>,
}

/// What has come due from the pending slot through `now`, in bounded time however long ago that is.
pub fn due(schedule: &Schedule, policy: &Policy, pending: Timestamp, now: Timestamp) -> Due {
    let second = schedule.next_after(pending);
    let (count, last, next) = match second.filter(|second| *second <= now) {
        None => (1, pending, second),
        Some(second) => {
            let rest = schedule.slots_in(second, now);
            (1 + rest.count, rest.last.unwrap_or(second), schedule.next_after(now))
        }
    };
    let tolerance = match policy.missed {
        Missed::Skip => ON_TIME.min(policy.max_late.get()),
        Missed::Latest | Missed::All => policy.max_late.get(),
    };
    let oldest = earlier(now, tolerance);
    let slots = match policy.missed {
        _ if last < oldest => Vec::new(),
        Missed::All if count > 1 => latest_slots(schedule, pending.max(oldest), now),
        _ => vec![last],
    };
    let catching_up = policy.missed == Missed::All && (count > 1 || later(last, ON_TIME) < now);
    Due { missed: count.saturating_sub(slots.len() as u64), slots, catching_up, next }
}

/// The last [`MAX_BACKLOG`] slots of a range. Counting slots is cheap and listing them is not, so
/// their start is found by halving.
fn latest_slots(schedule: &Schedule, from: Timestamp, through: Timestamp) -> Vec<Timestamp> {
    let fits = |start| schedule.slots_in(start, through).count <= MAX_BACKLOG as u64;
    let (mut early, mut start) = (from, if fits(from) { from } else { through });
    while later(early, Duration::from_secs(1)) < start {
        let middle = later(early, start.duration_since(early).unsigned_abs() / 2);
        if fits(middle) { start = middle } else { early = middle }
    }
    schedule.slots_after(just_before(start)).take_while(|slot| *slot <= through).collect()
}

/// A plan's unfinished runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Unfinished {
    pub started: usize,
    pub unstarted: usize,
    /// How many of all those make up past slots.
    pub backfills: usize,
}

/// Whether a plan can hold no further run.
pub fn is_full(spec: &PlanSpec, runs: Unfinished) -> bool {
    runs.unstarted >= if spec.schedule.is_event() { MAX_QUEUED_EVENTS } else { MAX_BACKLOG }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Firing {
    /// Unless `overlap` allows otherwise, the run starts when the plan's earlier runs have ended.
    Queue,
    Skip(Reason),
    /// The old run may be inside an unsafe call, so the new one waits until it has stopped.
    CancelThenQueue,
}

/// What a due slot or an event does while earlier runs of its plan are unfinished.
pub fn on_overlap(spec: &PlanSpec, catching_up: bool, runs: Unfinished) -> Firing {
    match spec.policy.overlap {
        _ if is_full(spec, runs) => Firing::Skip(Reason::Overlap),
        _ if runs == Unfinished::default() || catching_up || spec.is_bound() => Firing::Queue,
        // Making up old slots must not cost new ones.
        _ if runs.backfills > 0 => Firing::Queue,
        Overlap::Allow | Overlap::All => Firing::Queue,
        Overlap::Queue if runs.unstarted == 0 => Firing::Queue,
        Overlap::Queue | Overlap::Skip => Firing::Skip(Reason::Overlap),
        Overlap::Replace => Firing::CancelThenQueue,
    }
}

/// What a due slot does when its plan's only unfinished run waits for an outage to end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DuringOutage {
    TakesItsPlace,
    /// The plan wants every slot run.
    Queues,
}

/// `None` where `overlap` decides as usual.
pub fn during_outage(spec: &PlanSpec, trigger: &Trigger, wait: &WaitCause) -> Option<DuringOutage> {
    let applies = matches!(wait, WaitCause::Outage { is_brief: false, .. })
        && spec.policy.overlap == Overlap::Skip
        && !spec.is_bound();
    match spec.policy.missed {
        Missed::All if applies => Some(DuringOutage::Queues),
        _ => (applies && *trigger == Trigger::Slot).then_some(DuringOutage::TakesItsPlace),
    }
}

/// Whether a run must wait for its plan's earlier ones.
pub fn takes_turns(spec: &PlanSpec) -> bool {
    spec.policy.overlap != Overlap::Allow && !spec.is_bound()
}

/// Whether a slot may run at `now`. A late one must not wake anybody either.
pub fn in_active_hours(policy: &Policy, zone: &Zone, slot: Timestamp, now: Timestamp) -> bool {
    policy.active_hours.is_none_or(|hours| {
        hours.contains(slot, zone) && (now <= later(slot, ON_TIME) || hours.contains(now, zone))
    })
}

/// When a slot's run may start. The delay is the same however often it is worked out.
pub fn jittered(plan: &PlanId, policy: &Policy, slot: Timestamp) -> Timestamp {
    let Some(jitter) = policy.jitter else { return slot };
    let range = u64::try_from(jitter.get().as_micros()).unwrap_or(u64::MAX).max(1);
    later(slot, Duration::from_micros(digest::number(&format!("{plan} {slot}")) % range))
}

/// The slots after `at` that would run if all went well: those within the active hours and the
/// daily limit, when the day of `at` has had `so_far` runs already.
pub fn runs_after<'a>(
    schedule: &'a Schedule,
    policy: &'a Policy,
    mut at: Timestamp,
    so_far: u32,
) -> impl Iterator<Item = Timestamp> + 'a {
    /// Twice the minutes of a day: a rule that misses the hours so often always does.
    const SEARCH: usize = 2 * 24 * 60;
    let zone = schedule.zone();
    let mut today = (zone.day(at), so_far);
    std::iter::from_fn(move || {
        for _ in 0..SEARCH {
            let slot = schedule.next_after(at)?;
            if !today.0.contains(&slot) {
                today = (zone.day(slot), 0);
            }
            if policy.max_runs_per_day.is_some_and(|most| today.1 >= most) {
                at = just_before(today.0.end);
            } else if in_active_hours(policy, zone, slot, slot) {
                (at, today.1) = (slot, today.1 + 1);
                return Some(slot);
            } else {
                // Active hours change only on the minute.
                at = Timestamp::from_second(slot.as_second() / 60 * 60 + 59).ok()?.max(slot);
            }
        }
        None
    })
}
