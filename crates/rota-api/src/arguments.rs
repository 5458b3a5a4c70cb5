//! Arguments that the tool and the REST routes read alike.

use rota_core::fields::{Fields, Object};
use rota_core::text::nearest;

use crate::ops::{ListPlans, MAX_PAGE};

/// The names alone, for hints. What they may hold is the engine's to judge.
pub(crate) const PLAN_FIELDS: &[&str] = &[
    "name",
    "run_as",
    "instructions",
    "schedule",
    "when",
    "timezone",
    "enabled",
    "project",
    "provider",
    "model",
    "effort",
    "service_tier",
    "target_kind",
    "target_binding_id",
    "tools",
    "permission",
    "deliver",
    "chat_id",
    "session_settings",
    "policy",
];

/// Takes every unread field, for the engine. A misspelling of one of the door's `own` arguments is
/// refused here, since the engine does not know them and could not suggest them.
pub fn plan_fields(fields: &mut Fields, own: &[&str]) -> Object {
    let rest = fields.rest();
    let unknown = rest.iter().filter(|(name, value)| {
        !PLAN_FIELDS.contains(&name.as_str()) && *name != "clear" && !value.is_null()
    });
    let meant: Vec<_> = unknown
        .take(20)
        .filter_map(|(name, _)| nearest(name, own.iter().chain(PLAN_FIELDS).copied()))
        .collect();
    for name in own.iter().filter(|name| meant.contains(name)) {
        fields.refuse(name, format!("an unknown field was sent; did you mean {name}?"));
    }
    rest
}

pub fn plan_filter(fields: &mut Fields) -> ListPlans {
    ListPlans {
        all: fields.flag("all").unwrap_or(false),
        project: fields.word("project"),
        name: fields.word("name"),
        state: fields.parsed("state"),
        enabled: fields.flag("enabled"),
        ended: fields.flag("ended"),
        target_kind: fields.parsed("target_kind"),
        target_binding_id: fields.word("target_binding_id"),
        cursor: fields.word("cursor"),
        limit: fields.positive("limit", MAX_PAGE),
    }
}
