use std::borrow::Cow;

use rota_core::budget::prices;
use rota_core::ports::ModelRequest;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::model::history::{Part, Parts, PastCall, PastReply, PastResult, PastTurn, data_url};
use crate::model::names::cache_key;
use crate::model::tool_set::WireTool;

#[derive(Serialize)]
pub(in crate::model) struct Lists<'a> {
    input: Vec<Item<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Content<'a>,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: String,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Content<'a>,
    },
    #[serde(untagged)]
    Native(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Value>),
}

pub(in crate::model) fn body<'a>(
    request: &ModelRequest,
    tools: &[&'a WireTool],
    turns: &'a [PastTurn],
) -> (Value, Lists<'a>) {
    // A model that does not reason has no reasoning to include.
    let reasons = prices::known(request.model).is_none_or(|model| !model.efforts.is_empty());
    let fields = json!({
        "model": request.model,
        "stream": true,
        "store": false,
        "max_output_tokens": request.max_output_tokens,
        "instructions": (!request.system.is_empty()).then_some(request.system),
        "include": reasons.then_some(["reasoning.encrypted_content"]),
        "reasoning": request.effort.map(|effort| json!({"effort": effort})),
        "service_tier": request.service_tier,
        "prompt_cache_key": cache_key(request.cache_key),
        "tool_choice": (!tools.is_empty()).then_some(request.tool_choice),
    });
    (fields, Lists { input: items(turns), tools: tools.iter().copied().map(tool).collect() })
}

fn tool(WireTool { name, description, schema, .. }: &WireTool) -> Tool<'_> {
    // Strict mode would make the model fill in every optional parameter.
    Tool { name, description, parameters: schema, strict: false }
}

fn items<'a>(turns: &'a [PastTurn]) -> Vec<Item<'a>> {
    let mut items = Vec::with_capacity(turns.len());
    for turn in turns {
        match turn {
            PastTurn::User(parts) => {
                items.push(Item::Message { role: "user", content: content(parts) })
            }
            PastTurn::Assistant(PastReply { native: Some(Value::Array(native)), .. }) => {
                items.extend(native.iter().map(Item::Native));
            }
            PastTurn::Assistant(PastReply { text, calls, .. }) => {
                let said = text.map(|text| Content::Text(text.into()));
                items.extend(said.map(|content| Item::Message { role: "assistant", content }));
                items.extend(calls.iter().map(call));
            }
            PastTurn::Results(results) => items.extend(results.iter().map(result)),
        }
    }
    items
}

fn call<'a>(PastCall { id, name, arguments }: &'a PastCall) -> Item<'a> {
    Item::FunctionCall { call_id: id, name, arguments: arguments.to_string() }
}

fn result<'a>(PastResult { call_id, parts, .. }: &'a PastResult) -> Item<'a> {
    Item::FunctionCallOutput { call_id, output: content(parts) }
}

fn content<'a>(parts: &'a Parts) -> Content<'a> {
    match parts.images().next() {
        None => Content::Text(parts.text()),
        Some(_) => Content::Parts(parts.0.iter().map(part).collect()),
    }
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "input_text", "text": text}),
        Part::Image { media_type, data } => {
            json!({"type": "input_image", "image_url": data_url(media_type, data), "detail": "auto"})
        }
    }
}
