//! Lenient reading of JSON. Servers leave fields out, or send null, as they please.

use serde_json::Value;

/// The string, or an empty one.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The array's items, or none.
pub(super) fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Adds `more` to the string in `value`, which replaces anything that is not one.
pub(super) fn append(value: &mut Value, more: &str) {
    match value {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}
