//! What the arguments of REST routes and MCP tools have in common.

use std::sync::LazyLock;

use rota_core::base::text::nearest;
use rota_core::base::{Fields, Object};
use rota_core::plan::PolicyField;

pub const DEFAULT_PAGE: u32 = 20;
pub const MAX_PAGE: u32 = 50;

/// The names alone, for hints. What they may hold is for the engine to validate.
pub(crate) static PLAN_FIELDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let names = crate::schema::plan_fields().into_iter().map(|(name, _)| name);
    names.filter(|name| name != "plan_id").collect()
});

const SCHEDULE_KEYS: &[&str] =
    &["kind", "at", "weekdays", "every_minutes", "every_seconds", "anchor", "expr", "end_at"];

/// Takes every unread field, for the engine. Two slips are refused here, with a better hint than
/// "unknown": a key that lost its object, and a misspelling of one of the interface's `own` arguments.
pub fn plan_fields(fields: &mut Fields, own: &[&str]) -> Object {
    let rest = fields.rest();
    let unknown = rest.iter().filter(|(name, value)| {
        !PLAN_FIELDS.contains(name) && *name != "clear" && !value.is_null()
    });
    for (name, _) in unknown.take(20) {
        let meant =
            nearest(name, own.iter().copied().chain(PLAN_FIELDS.iter().map(String::as_str)));
        if SCHEDULE_KEYS.contains(&name.as_str()) {
            fields.refuse("schedule", format!("{name} belongs inside schedule; or use when"));
        } else if PolicyField::named(name).is_some() {
            fields.refuse("policy", format!("{name} belongs inside policy"));
        } else if let Some(meant) = meant.filter(|meant| own.contains(meant)) {
            fields.refuse(meant, format!("an unknown field was sent; did you mean {meant}?"));
        }
    }
    rest
}
