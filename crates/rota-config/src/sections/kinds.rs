//! The schema of a section whose tables each have a `kind`.

use schemars::{Schema, json_schema};
use serde_json::json;

/// The schema of a table such as `[channels.NAME]`, from each kind's names and the schema of its keys.
pub fn schema(kinds: impl IntoIterator<Item = (Vec<&'static str>, Schema)>) -> Schema {
    let tables = kinds.into_iter().map(|(names, keys)| {
        let mut table = keys.to_value();
        table["properties"]["kind"] = json!({"enum": names});
        let required = table["required"].as_array().into_iter().flatten().cloned();
        table["required"] = ["kind".into()].into_iter().chain(required).collect();
        table
    });
    json_schema!({"oneOf": Vec::from_iter(tables)})
}
