//! Says, when a plan is saved, that a reboot would leave it unattended.

use jiff::Timestamp;
use rota_core::firing::{ON_TIME, later};
use serde_json::Value;

pub const NO_SERVICE: &str = "Nothing starts rota after a reboot. Run `rota service install`.";

/// Adds the warning to a plan's reply, unless the plan has nothing ahead of it.
pub fn add(reply: &mut Value, now: Timestamp) {
    if has_a_future(&reply["plan"], now)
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
