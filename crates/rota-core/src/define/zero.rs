//! A zero for a policy key that takes none. A model fills unused fields so, and a person means it.

use rota_schedule::Period;
use serde_json::Value;

use super::{Context, Diagnostics, PlanPatch};
use crate::fields::Fields;

/// Each key, and what to do instead.
const KEYS: &[(&str, &str)] = &[
    ("max_runs", "pause the plan to stop it, or clear max_runs for no limit"),
    ("max_runs_per_day", "pause the plan to stop it, or clear max_runs_per_day for no limit"),
    ("suspend_after_failures", "give a large number to keep a failing plan running"),
    ("max_late", "set missed to skip to leave out late slots, or give a longer period"),
    ("timeout", "every run has a deadline, so give a period such as 12h"),
    ("approval_timeout", "every wait has a deadline, so give a period such as 7d"),
    ("max_rounds", "every run has this limit, so give a larger number"),
    ("max_result_bytes", "every run has this limit, so give a larger number"),
];

/// No jitter is just what a jitter of zero says.
const JITTER: &str = "jitter";

pub(super) fn keys_in(policy: &Fields) -> Vec<&'static str> {
    let keys = KEYS.iter().map(|(key, _)| *key).chain([JITTER]);
    keys.filter(|key| policy.peek(key).is_some_and(is_zero)).collect()
}

fn is_zero(value: &Value) -> bool {
    let text = value.as_str().unwrap_or_default().trim();
    value.as_f64().or(text.parse().ok()) == Some(0.0)
        || text.parse::<Period>().is_ok_and(|period| period.get().is_zero())
}

pub(super) fn check(draft: &mut PlanPatch, cx: Context<'_>, found: &mut Diagnostics) {
    let has_jitter = cx.stored.is_some_and(|plan| plan.spec.policy.jitter.is_some());
    if draft.zeros.contains(&JITTER) && has_jitter {
        match cx.actor.is_model() {
            true => found.warn("policy.jitter was 0, so it was left out. Clear it to have none."),
            false => draft.clear.push(JITTER.into()),
        }
    }
    for (key, advice) in KEYS.iter().filter(|(key, _)| draft.zeros.contains(key)) {
        if cx.actor.is_model() {
            found.warn(format!("policy.{key} cannot be 0, so it was left out."));
        } else {
            found.refuse(&format!("policy.{key}"), format!("must be above 0; {advice}"));
        }
    }
}
