//! Archives, restores or deletes a thread, and its plans with it.

use jiff::Timestamp;

use super::{Change, Changes, Command, StopCause};
use crate::base::{Code, Error, PlanId, Result};
use crate::plan::{Plan, Suspension};
use crate::run::thread::{Thread, ThreadAction};
use crate::run::{Reason, RunRecord};

pub struct ThreadFacts {
    pub thread: Thread,
    /// Its unfinished runs, oldest first.
    pub open: Vec<RunRecord>,
    pub plans: Vec<Plan>,
}

/// Also returns the plans that this changes.
pub fn change_thread(
    ThreadFacts { thread, open, plans }: ThreadFacts,
    action: ThreadAction,
    now: Timestamp,
) -> Result<(Changes, Vec<PlanId>)> {
    if let Some(run) = thread.active_run.as_ref().filter(|_| action == ThreadAction::Delete) {
        let message = format!("a run is using it; wait, or `rota cancel {}`", run.short());
        return Err(Error::new(Code::RunInProgress, message));
    }
    let (mut changes, mut changed) = (Changes::at(now), Vec::new());
    if action != ThreadAction::Restore {
        let unstarted = open.into_iter().rev().filter(|run| run.started_at.is_none());
        let skip = |run: RunRecord| Command::Stop(run.id, StopCause::Skip(Reason::TargetInactive));
        changes.then.extend(unstarted.map(skip));
    }
    for mut plan in plans {
        match (action, plan.suspended) {
            (ThreadAction::Delete, _) => changes.then.push(Command::DeletePlan(plan.id.clone())),
            // The person who archives a thread needs no notice of it.
            (ThreadAction::Archive, None | Some(Suspension::Failures)) => {
                changes.change_plan(&mut plan, |plan| {
                    plan.suspended = Some(Suspension::TargetInactive)
                });
            }
            (ThreadAction::Restore, Some(Suspension::TargetInactive)) => {
                changes.change_plan(&mut plan, |plan| {
                    plan.suspended = plan.keeps_failing().then_some(Suspension::Failures);
                    plan.arm(now);
                })
            }
            _ => continue,
        }
        changed.push(plan.id);
    }
    changes.write(match action {
        ThreadAction::Delete => Change::DeleteThread(thread.id),
        _ => Change::Thread(Thread { archived: action == ThreadAction::Archive, ..thread }.into()),
    });
    Ok((changes, changed))
}
