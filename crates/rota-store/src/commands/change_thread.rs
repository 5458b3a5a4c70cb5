//! Archives, restores or deletes a thread, and its plans with it.

use jiff::Timestamp;
use rota_core::error::{Code, Error, Result};
use rota_core::id::PlanId;
use rota_core::plan::Suspension;
use rota_core::run::Reason;
use rota_core::thread::{Thread, ThreadAction};

use crate::{Tx, params};

impl Tx<'_> {
    /// Returns the plans that this changed.
    pub fn change_thread(
        &mut self,
        thread: Thread,
        action: ThreadAction,
        now: Timestamp,
    ) -> Result<Vec<PlanId>> {
        if let Some(run) = thread.active_run.as_ref().filter(|_| action == ThreadAction::Delete) {
            let message = format!("a run is using it; wait, or `rota cancel {}`", run.short());
            return Err(Error::new(Code::RunInProgress, message));
        }
        if action != ThreadAction::Restore {
            for row in self.open_runs_in(&thread.id)?.into_iter().rev() {
                if row.run.started_at.is_none() {
                    self.skip(row, Reason::TargetInactive, now)?;
                }
            }
        }
        let mut changed = Vec::new();
        for mut plan in self.plans_of_thread(&thread.id)? {
            match (action, plan.suspended) {
                (ThreadAction::Delete, _) => self.delete_plan(&plan.id, now)?,
                // The person who archives a thread needs no notice of it.
                (ThreadAction::Archive, None | Some(Suspension::Failures)) => {
                    plan.suspended = Some(Suspension::TargetInactive);
                    self.put_plan_state(&plan)?;
                }
                (ThreadAction::Restore, Some(Suspension::TargetInactive)) => {
                    let keeps_failing = plan.failures >= plan.spec.policy.suspend_after_failures;
                    plan.suspended = keeps_failing.then_some(Suspension::Failures);
                    plan.arm(now);
                    self.put_plan_state(&plan)?;
                }
                _ => continue,
            }
            changed.push(plan.id);
        }
        if action == ThreadAction::Delete {
            // What was said goes with the thread. Each run keeps its record and its result.
            const TURNS: &str = "thread_id = $1 AND turn IS NOT NULL";
            let id = params![thread.id];
            let sql =
                format!("DELETE FROM events WHERE run_seq IN (SELECT seq FROM runs WHERE {TURNS})");
            self.execute(&sql, id)?;
            self.execute(&format!("UPDATE runs SET events = 0 WHERE {TURNS}"), id)?;
            self.execute("DELETE FROM topics WHERE owner_id = $1", id)?;
            self.execute("DELETE FROM threads WHERE thread_id = $1", id)?;
        } else {
            self.put_thread(&Thread { archived: action == ThreadAction::Archive, ..thread })?;
        }
        Ok(changed)
    }
}
