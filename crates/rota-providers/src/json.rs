//! Lenient reading of JSON. Servers and agents leave fields out, or send null, as they please.

use serde_json::Value;

/// The string, or an empty one.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The array's items, or none.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Those of the array's items that are strings.
pub(crate) fn strings(value: &Value) -> impl Iterator<Item = &str> {
    items(value).iter().filter_map(Value::as_str)
}

/// A field is there, and has the wrong type.
#[derive(Debug)]
pub(crate) struct Mistyped;

/// The whole number, or zero if it is left out. Counts decide what a call costs, so no other value
/// reads as zero.
pub(crate) fn count(value: &Value) -> Result<u64, Mistyped> {
    if value.is_null() { Ok(0) } else { value.as_u64().ok_or(Mistyped) }
}

/// A field of an object. It is null if either is left out.
pub(crate) fn field<'a>(object: &'a Value, name: &str) -> Result<&'a Value, Mistyped> {
    if object.is_object() || object.is_null() { Ok(&object[name]) } else { Err(Mistyped) }
}

/// Adds `more` to the string in `value`, which replaces anything that is not one.
pub(crate) fn append(value: &mut Value, more: &str) {
    match value {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}
