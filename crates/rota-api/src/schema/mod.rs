//! JSON Schemas, which schemars derives from types and their comments.

mod field;
mod plan;

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, ReplaceBoolSchemas};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;

pub(crate) use self::field::{Field, field};
pub use self::plan::plan_file;
pub(crate) use self::plan::{PLAN_FIELDS, definition_fields, schedule_fields};

/// For the replies in the OpenAPI document. Every field is required, since replies have their nulls
/// present. Others are allowed, since a later version may add some.
pub fn reply_generator() -> SchemaGenerator {
    let mut settings = SchemaSettings::draft2020_12().for_serialize();
    settings.definitions_path = "/components/schemas".into();
    let mut booleans = ReplaceBoolSchemas::default();
    booleans.skip_additional_properties = true;
    settings
        .with_transform(booleans)
        .with_transform(RecursiveTransform(remove_rust_details))
        .into_generator()
}

/// The schema of something that a caller sends, with no reference in it.
pub(crate) fn of_input<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None))
        .with_transform(RecursiveTransform(remove_rust_details));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// Takes out what only describes the Rust source: the width of a number, the default for a stored
/// record, and the places where a comment wraps.
fn remove_rust_details(schema: &mut Schema) {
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
