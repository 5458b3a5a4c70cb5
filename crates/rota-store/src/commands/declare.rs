//! What a file's fate does to the plan that it declares.

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::event::leader;
use rota_core::file::{Declaration, Fault};
use rota_core::notice::{Notice, NoticeKind};
use rota_core::plan::{Plan, PlanState, Suspension};
use rota_core::rights::Actor;
use rota_core::run::Reason;
use rota_core::settings::Settings;

use crate::Tx;

impl Tx<'_> {
    /// The file is good, and its plan is saved. One that was disarmed starts again from now.
    pub fn file_is_good(&mut self, mut declaration: Declaration, now: Timestamp) -> Result<()> {
        declaration.fault = None;
        if declaration.disarmed.take().is_some()
            && let Some(mut plan) = self.plan(&declaration.plan_id)?
        {
            plan.suspended = self.other_suspension(&plan)?;
            plan.arm(now);
            self.put_plan_state(&plan)?;
            self.review_first_run(&plan.id, now)?;
        }
        self.put_declaration(&declaration)
    }

    /// People are told of each fault once.
    pub fn file_is_broken(
        &mut self,
        mut declaration: Declaration,
        fault: Fault,
        (actor, settings): (&Actor, &Settings),
        now: Timestamp,
    ) -> Result<()> {
        let plan = self.plan(&declaration.plan_id)?;
        let stops = plan.as_ref().is_some_and(|plan| !declaration.may_go_on(&plan.spec, actor));
        let is_news = declaration.fault.as_ref().is_none_or(|told| told.key != fault.key)
            || stops && declaration.disarmed.is_none();
        if is_news {
            let (name, channels) = match &plan {
                Some(plan) => (&plan.spec.name, &plan.spec.deliver),
                None => (&declaration.name, &settings.default_deliver),
            };
            let effect = match &plan {
                None => "declares no plan",
                Some(_) if stops => "does not run",
                Some(_) => "keeps its last good version",
            };
            tracing::warn!(file = declaration.path, fault = fault.message, "a plan file is broken");
            let text = format!("\"{name}\" {effect} until its file is mended.\n{}", fault.message);
            let notice = Notice { kind: NoticeKind::FileBroken, text, channels: channels.clone() };
            self.add_plan_notice(notice, (&declaration.plan_id, name), now)?;
        }
        if let Some(plan) = plan.filter(|_| stops) {
            self.disarm(plan, &mut declaration, Suspension::FileBroken, now)?;
        }
        self.put_declaration(&Declaration { fault: Some(fault), ..declaration })
    }

    /// The plan and its history stay, for the file's return.
    pub fn file_is_gone(
        &mut self,
        mut declaration: Declaration,
        why: Suspension,
        now: Timestamp,
    ) -> Result<()> {
        let Some(plan) = self.plan(&declaration.plan_id)? else {
            return self.drop_declaration(&declaration.plan_id);
        };
        self.disarm(plan.clone(), &mut declaration, why, now)?;
        // A folder can also vanish by accident, with the disk that it is on.
        if plan.state() == PlanState::Active {
            let notice = Notice::of_suspension(&plan, why);
            self.add_plan_notice(notice, (&plan.id, &plan.spec.name), now)?;
        }
        self.put_declaration(&Declaration { fault: None, ..declaration })
    }

    fn disarm(
        &mut self,
        mut plan: Plan,
        declaration: &mut Declaration,
        why: Suspension,
        now: Timestamp,
    ) -> Result<()> {
        if declaration.disarmed.replace(why) == Some(why) {
            return Ok(());
        }
        tracing::info!(plan_id = %plan.id, %why, "a declared plan is disarmed");
        plan.suspended = Some(why);
        self.put_plan_state(&plan)?;
        // What a person said in the plan's thread is no run of the file's.
        self.skip_unstarted(&plan.id, Reason::Suspended, |row| row.input.is_none(), now)
    }

    /// What would hold the plan back if its file did not.
    fn other_suspension(&mut self, plan: &Plan) -> Result<Option<Suspension>> {
        let thread = plan.spec.target.thread().map(|id| self.thread(id)).transpose()?.flatten();
        let leader = leader::of(&plan.spec).map(|id| self.plan(&id)).transpose()?;
        let causes = [
            (thread.is_some_and(|thread| thread.archived), Suspension::TargetInactive),
            (matches!(leader, Some(None)), Suspension::LeaderDeleted),
            (plan.failures >= plan.spec.policy.suspend_after_failures, Suspension::Failures),
        ];
        Ok(causes.into_iter().find_map(|(holds, why)| holds.then_some(why)))
    }
}
