//! Says, when a plan is saved, that a reboot would leave it unattended.

use jiff::Timestamp;
use rota_api::Reply;
use rota_api::ops::{ApplyAction, ApplyReply, PlanReply, PlanView};
use rota_core::base::{ON_TIME, later};
use rota_schedule::Rule;

pub const NO_SERVICE: &str = "Nothing starts rota after a reboot. Run `rota service install`.";

/// Adds the warning to the reply about a plan that has something ahead of it, or about files that
/// changed a plan.
pub fn add(reply: &mut Reply, now: Timestamp) {
    if let Some(saved) = reply.get_mut::<PlanReply>().filter(|it| will_run_later(&it.plan, now)) {
        saved.warnings.push(NO_SERVICE.into());
    } else if let Some(applied) = reply.get_mut::<ApplyReply>()
        && applied.plans.iter().any(|plan| plan.action != ApplyAction::Unchanged)
    {
        applied.warnings.push(NO_SERVICE.into());
    }
}

fn will_run_later(PlanView { summary, schedule, .. }: &PlanView, now: Timestamp) -> bool {
    let is_over_soon = matches!(schedule, Rule::Once { .. })
        && summary.next_due_at.is_none_or(|at| at <= later(now, ON_TIME));
    summary.enabled && !summary.ended && !is_over_soon
}
