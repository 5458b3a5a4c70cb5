//! Deals with a plan or a run whose records cannot be read, so that it holds up no other.

use jiff::Timestamp;

use super::finish::trigger_dependents;
use super::spend::{Charge, release};
use super::{Change, Changes, Command};
use crate::base::{PlanId, RunId};
use crate::budget::Reservation;
use crate::notice::{InboxItem, Notice, failure_text};
use crate::plan::Plan;
use crate::run::{NoticeKind, RunRecord, Status, Usage};

pub fn suspend_unreadable(plan: &PlanId, name: &str, now: Timestamp) -> Changes {
    let mut changes = Changes::at(now);
    changes.write(Change::SuspendUnreadable(plan.clone()));
    changes.plan_notice(plan, name, Notice::of_damage(plan, name));
    changes
}

/// The little that is known of an unfinished run that cannot be ended in the usual way.
pub struct UnreadableRun {
    pub id: RunId,
    pub plan_id: PlanId,
    pub plan_name: String,
    /// A reservation that cannot be read lapses with its day.
    pub reservation: Option<Reservation>,
}

pub fn fail_unreadable(run: UnreadableRun, error: String, now: Timestamp) -> Changes {
    let mut changes = Changes::at(now);
    changes.write(Change::FailUnreadable { run: run.id.clone(), error: error.clone() });
    if let Some(reservation) = run.reservation {
        release(reservation, Charge::Presumed, (&run.plan_id, &mut Usage::default()), &mut changes);
    }
    changes.then.push(Command::AnnounceUnreadable {
        run: run.id,
        plan: run.plan_id,
        name: run.plan_name,
        error,
    });
    changes
}

/// What can be read once the run has failed.
pub struct UnreadableFacts {
    pub run: Option<RunRecord>,
    /// The plan's present definition may be whole where the run's own is not.
    pub plan: Option<Plan>,
    pub dependents: Vec<Plan>,
}

pub fn announce_unreadable(
    facts: UnreadableFacts,
    (id, error): (RunId, &str),
    (plan, name): (&PlanId, &str),
    now: Timestamp,
) -> Changes {
    let mut changes = Changes::at(now);
    let text = failure_text(name, &id, error);
    let channels = facts.plan.map(|plan| plan.spec.deliver).unwrap_or_default();
    let notice = Notice::new(NoticeKind::RunFinished, text, channels);
    let Some(run) = facts.run else {
        let item = InboxItem::new(notice, (plan, name), now);
        changes.write(Change::Inbox(InboxItem {
            run_id: Some(id),
            status: Some(Status::Failed),
            ..item
        }));
        return changes;
    };
    changes.run_notice(&run, notice);
    changes.writes.extend(run.trigger.is_event().then(|| Change::DropPayload(id.clone())));
    if run.trigger.is_plans_own() {
        trigger_dependents(
            facts.dependents,
            (&id, Status::Failed),
            (None, Some(error)),
            &mut changes,
        );
    }
    changes
}
