//! A form for a tool's question, from the flat schema that MCP allows it.

use serde_json::Value;

use crate::web::request::Parameters;

pub struct Input {
    pub name: String,
    pub label: String,
    pub hint: String,
    pub is_required: bool,
    /// Empty where any text will do.
    pub choices: Vec<String>,
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// Apart from the form's own fields, whatever the tool calls it.
fn name_of(key: &str) -> String {
    format!("answer.{key}")
}

pub fn inputs(schema: &Value) -> Vec<Input> {
    let spell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let input = |(key, property): (&String, &Value)| Input {
        name: name_of(key),
        label: property["title"].as_str().unwrap_or(key).to_owned(),
        hint: property["description"].as_str().unwrap_or_default().to_owned(),
        is_required: schema["required"]
            .as_array()
            .is_some_and(|all| all.iter().any(|it| it == key)),
        choices: match property["enum"].as_array() {
            Some(choices) => choices.iter().map(spell).collect(),
            None if property["type"] == "boolean" => vec!["true".into(), "false".into()],
            None => Vec::new(),
        },
    };
    properties(schema).map(input).collect()
}

/// What is not text is read as JSON. The engine checks whether it fits.
pub fn answer(schema: &Value, form: &Parameters) -> Value {
    let given = properties(schema).filter_map(|(key, property)| {
        let text = form.get(&name_of(key))?;
        let parsed = serde_json::from_str(text).ok().filter(|_| property["type"] != "string");
        Some((key.clone(), parsed.unwrap_or_else(|| Value::from(text))))
    });
    given.collect()
}
