//! Says, when a plan is saved, that a reboot would leave it unattended.

use jiff::Timestamp;
use rota_core::firing::{ON_TIME, later};
use serde_json::Value;

pub const NO_SERVICE: &str = "Nothing starts rota after a reboot. Run `rota service install`.";

/// Adds the warning to the reply about a plan that has something ahead of it, or about files that
/// changed a plan.
pub fn add(reply: &mut Value, now: Timestamp) {
    let is_saved = |plan: &Value| plan["action"] != "unchanged";
    let has_applied = reply["plans"].as_array().is_some_and(|plans| plans.iter().any(is_saved));
    if (has_applied || has_a_future(&reply["plan"], now))
        && let Some(warnings) = reply.get_mut("warnings").and_then(Value::as_array_mut)
    {
        warnings.push(NO_SERVICE.into());
    }
}

fn has_a_future(plan: &Value, now: Timestamp) -> bool {
    let next = plan["next_due_at"].as_str().and_then(|at| at.parse::<Timestamp>().ok());
    let is_over_soon =
        plan["schedule"]["kind"] == "once" && next.is_none_or(|at| at <= later(now, ON_TIME));
    plan["enabled"] == true && plan["ended"] == false && !is_over_soon
}
