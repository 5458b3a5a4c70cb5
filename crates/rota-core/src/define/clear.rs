//! `clear`: the names of fields that an update resets.

use super::{Diagnostics, PlanPatch};
use crate::plan::{Policy, RunAs};
use crate::text::listed;

/// Refuses what cannot be cleared, and leaves each other name in one spelling.
pub(super) fn check(draft: &mut PlanPatch, is_update: bool, found: &mut Diagnostics) {
    let names = std::mem::take(&mut draft.clear);
    if names.is_empty() {
        return;
    }
    if !is_update {
        return found.refuse("clear", "is for updates; a new plan has nothing to reset");
    }
    let model = &draft.model;
    let mut clearable = vec![
        ("model".to_owned(), model.model.is_some() || model.provider.is_some()),
        ("effort".into(), model.effort.is_some()),
        ("service_tier".into(), model.service_tier.is_some()),
        ("timezone".into(), draft.timing.names_zone()),
        ("schedule.end_at".into(), false),
        ("project".into(), draft.project.is_some()),
        ("tools".into(), draft.tools.is_some()),
        ("permission".into(), draft.permission.is_some()),
        ("deliver".into(), draft.deliver.is_some()),
        ("chat_id".into(), draft.chat_id.is_some()),
        ("session_settings".into(), false),
        ("policy".into(), false),
    ];
    let policy = Policy::default_for(RunAs::Agent).to_object();
    clearable.extend(policy.keys().map(|k| (format!("policy.{k}"), draft.policy.contains_key(k))));

    for name in names {
        let name = match name.as_str() {
            "provider" | "turn_settings" | "session_settings.turn_settings" => "model",
            other => other,
        };
        let is_meant =
            |path: &str| path == name || path.split_once('.').is_some_and(|p| p.1 == name);
        match clearable.iter().find(|(path, _)| is_meant(path)) {
            Some((path, false)) => draft.clear.push(path.clone()),
            Some((path, true)) => {
                found.refuse("clear", format!("{path} is both given and cleared"))
            }
            None => {
                let paths = listed(clearable.iter().map(|(path, _)| path));
                found.refuse("clear", format!("may name only: {paths}"));
            }
        }
    }
}
