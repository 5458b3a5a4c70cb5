//! A zero for a policy key that takes none. A model fills unused fields so, and a person means it.

use rota_schedule::Period;
use serde_json::Value;

use super::{Context, Diagnostics, PlanPatch};
use crate::base::Fields;
use crate::plan::{POLICY_FIELDS, ValueKind};

/// No jitter is just what a jitter of zero says.
const JITTER: &str = "jitter";

pub(super) fn keys_in(policy: &Fields) -> Vec<&'static str> {
    let amounts = POLICY_FIELDS.iter().filter(|field| {
        matches!(field.kind, ValueKind::Whole { .. } | ValueKind::Period | ValueKind::Dollars)
    });
    let keys = amounts.map(|field| field.name);
    keys.filter(|key| policy.peek(key).is_some_and(is_zero)).collect()
}

fn is_zero(value: &Value) -> bool {
    let text = value.as_str().unwrap_or_default().trim();
    value.as_f64().or(text.parse().ok()) == Some(0.0)
        || text.parse::<Period>().is_ok_and(|period| period.get().is_zero())
}

pub(super) fn check(patch: &mut PlanPatch, cx: Context<'_>, found: &mut Diagnostics) {
    let has_jitter = cx.stored.is_some_and(|plan| plan.spec.policy.jitter.is_some());
    if patch.zeros.contains(&JITTER) && has_jitter {
        match cx.actor.is_model() {
            true => found.warn("policy.jitter was 0, so it was left out. Clear it to have none."),
            false => patch.clear.push(JITTER.into()),
        }
    }
    for field in POLICY_FIELDS.iter().filter(|field| patch.zeros.contains(&field.name)) {
        match field.zero_advice {
            None => {}
            Some(_) if cx.actor.is_model() => {
                found.warn(format!("{} cannot be 0, so it was left out.", field.path));
            }
            Some(advice) => found.refuse(field.path, format!("must be above 0; {advice}")),
        }
    }
}
