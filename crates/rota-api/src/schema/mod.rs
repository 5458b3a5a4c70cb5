//! JSON Schemas, which schemars derives from types and their comments.

mod plan;

use rota_core::plan::ValueKind;
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, ReplaceBoolSchemas};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

pub use self::plan::plan_file;
pub(crate) use self::plan::{RULE_KINDS, plan_fields};

/// For the replies in the OpenAPI document. Every field is required, since replies have their nulls
/// present. Others are allowed, since a later version may add some.
pub fn reply_generator() -> SchemaGenerator {
    let mut settings = SchemaSettings::draft2020_12().for_serialize();
    settings.definitions_path = "/components/schemas".into();
    let mut booleans = ReplaceBoolSchemas::default();
    booleans.skip_additional_properties = true;
    settings.with_transform(booleans).with_transform(RecursiveTransform(tidy)).into_generator()
}

/// The schema of something that a caller sends, with no reference in it.
pub(crate) fn of_input<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None))
        .with_transform(RecursiveTransform(tidy))
        .with_transform(RecursiveTransform(without_null));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// Takes out what only describes the Rust source: the width of a number, the default for a stored
/// record, and the places where a comment wraps.
fn tidy(schema: &mut Schema) {
    let is_of_number =
        |format: &str| ["int", "uint", "double"].iter().any(|it| format.starts_with(it));
    if schema.get("format").and_then(Value::as_str).is_some_and(is_of_number) {
        schema.remove("format");
    }
    schema.remove("default");
    if let Some(Value::String(about)) = schema.get_mut("description") {
        *about = Vec::from_iter(about.split_whitespace()).join(" ");
    }
}

/// An input that is optional is one that may be left out. TOML has no null, and some MCP hosts
/// refuse a list of types.
fn without_null(schema: &mut Schema) {
    if let Some(Value::Array(words)) = schema.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = &mut types[..] {
            let only = only.take();
            schema.insert("type".into(), only);
        }
    }
}

/// The value of a policy field, without its limits.
pub(crate) fn of_policy_value(kind: ValueKind) -> Value {
    match kind {
        ValueKind::Choice(words) => json!({"type": "string", "enum": words}),
        ValueKind::Period | ValueKind::Hours | ValueKind::Shell => of_input::<String>(),
        ValueKind::Whole { .. } => of_input::<i64>(),
        ValueKind::Dollars => of_input::<f64>(),
        ValueKind::Models => of_input::<Vec<String>>(),
        ValueKind::Flag => of_input::<bool>(),
    }
}
