//! The JSON Schema of `config.toml`, for editors, derived from the types that it is decoded into.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, json_schema};
use serde_json::{Value, json};

use crate::sections::ConfigFile;

pub fn schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(match_the_decoder)).into_generator();
    generator.into_root_schema_for::<ConfigFile>().into()
}

/// The schema of a table such as `[channels]`, from each kind's names and the schema of its keys.
pub fn of_kinds(kinds: impl IntoIterator<Item = (Vec<&'static str>, Schema)>) -> Schema {
    let tables = kinds.into_iter().map(|(names, keys)| {
        let mut table = keys.to_value();
        table["properties"]["kind"] = json!({"enum": names});
        let required = table["required"].as_array().into_iter().flatten().cloned();
        table["required"] = ["kind".into()].into_iter().chain(required).collect();
        table
    });
    json_schema!({"type": "object", "additionalProperties": {"oneOf": Vec::from_iter(tables)}})
}

/// TOML has no null, and the decoder refuses unknown keys and whole numbers below 1.
fn match_the_decoder(schema: &mut Schema) {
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
