//! What the arguments of REST routes and MCP tools have in common.

use rota_core::base::text::nearest;
use rota_core::base::{Fields, Object};
use rota_core::plan::PolicyField;

use crate::schema::{PLAN_FIELDS, schedule_fields};

pub const DEFAULT_PAGE: u32 = 20;
pub const MAX_PAGE: u32 = 50;

pub fn plan_field_names() -> impl Iterator<Item = &'static str> {
    PLAN_FIELDS.iter().map(|field| field.name)
}

/// Takes every unread field, for the engine. Two slips are refused here, with a better hint than
/// "unknown": a key that lost its object, and a misspelling of one of the interface's `own` arguments.
pub fn plan_fields(fields: &mut Fields, own: &[&'static str]) -> Object {
    let rest = fields.rest();
    let unknown = rest.iter().filter(|(name, value)| {
        !plan_field_names().chain(["clear"]).any(|known| known == *name) && !value.is_null()
    });
    for (name, _) in unknown.take(20) {
        let meant = nearest(name, own.iter().copied().chain(plan_field_names()));
        if name != "plan_id" && schedule_fields().iter().any(|field| field.name == name) {
            fields.refuse("schedule", format!("{name} belongs inside schedule; or use when"));
        } else if PolicyField::named(name).is_some() {
            fields.refuse("policy", format!("{name} belongs inside policy"));
        } else if let Some(meant) = meant.filter(|meant| own.contains(meant)) {
            fields.refuse(meant, format!("an unknown field was sent; did you mean {meant}?"));
        }
    }
    rest
}
