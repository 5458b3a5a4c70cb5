//! One argument or plan field, as files, REST and the MCP tools describe it.

use rota_core::base::Object;
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::of_input;

pub struct Field {
    pub name: &'static str,
    /// For plan files and REST.
    pub schema: Value,
    /// `None` if the schema of `cron_manage` has no room for it.
    pub tool_schema: Option<Value>,
}

pub fn field<T: JsonSchema>(name: &'static str, about: &str) -> Field {
    Field::new(name, of_input::<T>(), about)
}

/// An object that holds `fields`. The tool lists those of them that are marked for it.
pub fn group(name: &'static str, about: &str, fields: &[Field]) -> Field {
    Field { tool_schema: Some(tool_object(fields)), ..Field::new(name, object(fields), about) }
}

pub fn object(fields: &[Field]) -> Value {
    json!({"type": "object", "additionalProperties": false, "properties": properties(fields)})
}

pub fn properties(fields: &[Field]) -> Object {
    fields.iter().map(|field| (field.name.into(), field.schema.clone())).collect()
}

fn tool_object(fields: &[Field]) -> Value {
    let listed = fields.iter().filter_map(|field| Some((field.name, field.tool_schema.clone()?)));
    json!({"type": "object", "properties": Value::from_iter(listed)})
}

impl Field {
    pub fn new(name: &'static str, mut schema: Value, about: &str) -> Self {
        schema["description"] = about.into();
        Self { name, schema, tool_schema: None }
    }

    /// Lists it in the tool with the keywords that it has so far, and a shorter description or none.
    pub fn in_tool(self, summary: &str) -> Self {
        let mut schema = self.tool_schema.unwrap_or_else(|| self.schema.clone());
        if let Some(keywords) = schema.as_object_mut() {
            keywords.shift_remove("description");
            keywords.extend((!summary.is_empty()).then(|| ("description".into(), summary.into())));
        }
        Self { tool_schema: Some(schema), ..self }
    }

    /// Adds schema keywords. After [`Self::in_tool`], they are for files and REST alone.
    pub fn with(mut self, keywords: Value) -> Self {
        for (keyword, value) in keywords.as_object().into_iter().flatten() {
            self.schema[keyword] = value.clone();
        }
        self
    }
}
