//! The JSON Schema of `config.toml`, for editors, derived from the types that it is decoded into.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::Value;

use crate::sections::{ConfigFile, automatic_schema, channel_schema, provider_schema};

pub fn schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut generator = settings.into_generator();
    let mut schema = generator.root_schema_for::<ConfigFile>();
    // The type leaves these out, since each load derives its schema and needs only the kinds in use.
    let kinds = [
        ("providers", provider_schema(&mut generator)),
        ("channels", channel_schema(&mut generator)),
    ];
    for (section, kinds) in kinds {
        schema.ensure_object()["properties"][section]["additionalProperties"] = kinds.into();
    }
    schema.ensure_object()["properties"]["providers"]["patternProperties"] =
        automatic_schema(&mut generator);
    RecursiveTransform(add_decoding_rules).transform(&mut schema);
    schema.into()
}

/// TOML has no null, and the decoder refuses unknown keys and whole numbers below 1.
fn add_decoding_rules(schema: &mut Schema) {
    for key in ["type", "enum"] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| !choice.is_null() && choice != "null");
        }
    }
    if let Some([only]) = schema.get("type").and_then(Value::as_array).map(Vec::as_slice) {
        schema.insert("type".into(), only.clone());
    }
    if schema.get("properties").is_some() {
        schema.insert("additionalProperties".into(), false.into());
    }
    match schema.remove("format").as_ref().and_then(Value::as_str) {
        Some("uint16") => bound(schema, u16::MAX.into()),
        Some("uint32") => bound(schema, u32::MAX),
        _ => {}
    }
    schema.remove("default");
}

fn bound(schema: &mut Schema, most: u32) {
    schema.insert("minimum".into(), 1.into());
    schema.insert("maximum".into(), most.into());
}
