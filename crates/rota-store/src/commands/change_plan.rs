//! Saves, suspends and deletes plans, with what each does to their runs and threads.

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::event;
use rota_core::id::{PlanId, RunId};
use rota_core::journal::Transcript;
use rota_core::notice::Notice;
use rota_core::plan::{Plan, PlanSpec, Suspension, Target};
use rota_core::run::{Reason, RunOutcome, Trigger};
use rota_core::settings::{Settings, is_a_path};
use rota_core::step;
use rota_core::thread::Thread;
use rota_schedule::Rule;

use super::claim::model_in_effect;
use crate::{RunRow, Tx, params};

impl Tx<'_> {
    /// Stores a new plan, or the next revision of one that was defined as `old`.
    pub fn save_plan(
        &mut self,
        plan: &Plan,
        old: Option<&PlanSpec>,
        (author, settings): (&str, &Settings),
    ) -> Result<()> {
        let (spec, now) = (&plan.spec, plan.updated_at);
        let node = match old {
            Some(old) if old.project == spec.project => {
                self.value("SELECT node FROM plans WHERE plan_id = $1", params![plan.id])?
            }
            _ => settings.node.clone().filter(|_| is_a_path(&spec.project) && !spec.is_bound()),
        };
        self.put_plan(plan, author, node.as_deref())?;
        if let Target::OwnThread(id) = &spec.target {
            let model = model_in_effect(spec, settings).ok();
            let thread = match (self.thread(id)?, model) {
                (Some(thread), model) => {
                    Some(Thread { model: model.unwrap_or(thread.model), ..thread })
                }
                (None, model) => {
                    model.map(|model| Thread::new(id.clone(), (plan.id.clone(), 1), model, now))
                }
            };
            if let Some(thread) = thread {
                self.put_thread(&Thread { plan_revision: plan.revision, ..thread })?;
            }
        }
        let is_hook = |spec: &PlanSpec| spec.schedule == Rule::Webhook;
        match (old.is_some_and(is_hook), is_hook(spec)) {
            (false, true) => self.renew_hook_secret(&plan.id)?,
            (true, false) => self.drop_hook_secret(&plan.id)?,
            _ => {}
        }
        let Some(old) = old else { return Ok(()) };
        if old.project != spec.project {
            self.untie_unstarted(&plan.id, now)?;
        }
        if !old.is_same_work(spec) {
            self.change_memory(&plan.id, |memory| memory.approved_tools.clear())?;
        }
        if old.enabled && !spec.enabled {
            self.skip_unstarted(&plan.id, Reason::Paused, is_of_a_slot, now)?;
        }
        self.pass_edit_to_waiting_runs(plan, now)?;
        self.review_first_run(&plan.id, now)
    }

    /// A run that its provider has kept from doing anything goes on under the edited plan, so that
    /// choosing another model frees it.
    fn pass_edit_to_waiting_runs(&mut self, plan: &Plan, now: Timestamp) -> Result<()> {
        let clause = "plan_id = $1 AND finished_at IS NULL AND status = 'waiting' AND input IS NULL
                        AND reason IN ('outage', 'quota', 'auth')";
        for mut row in self.runs_where(clause, params![plan.id])? {
            let old = self.revision(&plan.id, row.run.plan_revision)?;
            if !step::may_follow_edit(
                &self.state(row.seq, Transcript::default())?,
                &old,
                &plan.spec,
            ) {
                continue;
            }
            let thread = row.run.thread_id.as_ref().map(|id| self.thread(id)).transpose()?;
            if let (Some(thread), Some(model)) = (thread.flatten(), plan.spec.model.clone()) {
                self.put_thread(&Thread { model, ..thread })?;
            }
            row.run.plan_revision = plan.revision;
            self.requeue(&mut row, now)?;
        }
        Ok(())
    }

    /// Its runs and its revisions stay, as history.
    pub fn delete_plan(&mut self, id: &PlanId, now: Timestamp) -> Result<()> {
        let old = self.stored_state(id)?;
        self.tally_plan(old, None)?;
        if self.execute("DELETE FROM plans WHERE plan_id = $1", params![id])? > 0 {
            self.tally_deleted(id)?;
        }
        self.execute("DELETE FROM plan_memory WHERE plan_id = $1", params![id])?;
        self.execute("DELETE FROM alerts WHERE plan_id = $1", params![id])?;
        self.execute("DELETE FROM daily_notices WHERE plan_id = $1", params![id])?;
        self.drop_hook_secret(id)?;
        self.drop_declaration(id)?;
        for follower in self.followers(id)? {
            self.suspend(follower, Suspension::LeaderDeleted, now)?;
        }
        self.skip_unstarted(id, Reason::Deleted, |_| true, now)
    }

    /// The plan's runs that have started and not ended.
    pub fn started_runs(&mut self, id: &PlanId) -> Result<Vec<RunId>> {
        let started = self.open_runs(id)?.into_iter().filter(|row| row.run.started_at.is_some());
        Ok(started.map(|row| row.run.run_id).collect())
    }

    pub(super) fn suspend(
        &mut self,
        mut plan: Plan,
        why: Suspension,
        now: Timestamp,
    ) -> Result<()> {
        plan.suspended = Some(why);
        self.put_plan_state(&plan)?;
        self.skip_unstarted(&plan.id, Reason::Suspended, is_of_a_slot, now)?;
        self.add_plan_notice(Notice::of_suspension(&plan, why), (&plan.id, &plan.spec.name), now)
    }

    /// Events that must run stay, unless their plan is gone.
    pub(super) fn skip_unstarted(
        &mut self,
        id: &PlanId,
        reason: Reason,
        which: fn(&RunRow) -> bool,
        now: Timestamp,
    ) -> Result<()> {
        let spec = self.plan(id)?.map(|plan| plan.spec);
        let is_kept =
            |row: &RunRow| spec.as_ref().is_some_and(|it| event::must_run(row.run.trigger, it));
        let open = self.open_runs(id)?.into_iter().filter(|row| !is_kept(row));
        // The last first, so that no run that is about to end is put back in the queue.
        open.rev()
            .filter(|row| row.run.started_at.is_none() && which(row))
            .try_for_each(|row| self.skip(row, reason, now))
    }

    pub(super) fn skip(&mut self, row: RunRow, reason: Reason, now: Timestamp) -> Result<()> {
        let spec = self.revision(&row.run.plan_id, row.run.plan_revision)?;
        self.finish(row, &spec, RunOutcome::skipped(reason), now).map(drop)
    }
}

/// A run that somebody asked for by hand outlasts a pause.
fn is_of_a_slot(row: &RunRow) -> bool {
    row.run.trigger != Trigger::Manual
}
