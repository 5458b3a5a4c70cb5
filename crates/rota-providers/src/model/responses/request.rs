use rota_core::budget::prices;
use rota_core::ports::ModelRequest;
use serde_json::{Value, json};

use crate::model::history::{Part, PastCall, PastReply, PastResult, Turn};
use crate::model::names::NameRules;
use crate::model::tool_set::{WireTool, WireTools};

pub(in crate::model) fn body(request: &ModelRequest, tools: &WireTools, turns: &[Turn]) -> Value {
    let mut body = json!({
        "model": request.model,
        "stream": true,
        "store": false,
        "max_output_tokens": request.max_output_tokens,
    });
    body["input"] = turns.iter().flat_map(items).collect();
    if !request.system.is_empty() {
        body["instructions"] = request.system.into();
    }
    // A model that does not reason has none to include.
    if prices::known(request.model).is_none_or(|model| !model.efforts.is_empty()) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(effort) = request.effort {
        body["reasoning"] = json!({"effort": effort});
    }
    if let Some(tier) = request.service_tier {
        body["service_tier"] = tier.into();
    }
    if !request.cache_key.is_empty() {
        body["prompt_cache_key"] = NameRules::CACHE_KEY.conform(request.cache_key).into();
    }
    if !tools.tools.is_empty() {
        body["tools"] = tools.tools.iter().map(tool).collect();
        body["tool_choice"] = json!(request.tool_choice);
    }
    body
}

fn tool(tool: &WireTool) -> Value {
    let WireTool { name, description, schema, .. } = tool;
    // Strict mode would make the model fill in every optional parameter.
    json!({"type": "function", "name": name, "description": description, "parameters": schema,
           "strict": false})
}

fn items(turn: &Turn) -> Vec<Value> {
    match turn {
        Turn::User(parts) => vec![message("user", parts.string_or(part))],
        Turn::Assistant(PastReply { native: Some(Value::Array(items)), .. }) => items.clone(),
        Turn::Assistant(PastReply { text, calls, .. }) => {
            let said = text.map(|text| message("assistant", text.into()));
            said.into_iter().chain(calls.iter().map(call)).collect()
        }
        Turn::Results(results) => results.iter().map(result).collect(),
    }
}

fn message(role: &str, content: Value) -> Value {
    json!({"type": "message", "role": role, "content": content})
}

fn call(PastCall { id, name, arguments }: &PastCall) -> Value {
    json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()})
}

fn result(PastResult { call_id, parts, .. }: &PastResult) -> Value {
    json!({"type": "function_call_output", "call_id": call_id, "output": parts.string_or(part)})
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "input_text", "text": text}),
        Part::Image(image) => {
            json!({"type": "input_image", "image_url": image.data_url(), "detail": "auto"})
        }
    }
}
