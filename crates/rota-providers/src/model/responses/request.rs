use rota_core::budget::prices;
use rota_core::ports::ModelRequest;
use serde_json::{Value, json};

use crate::model::history::{Part, PastCall, PastReply, PastResult, PastTurn, data_url};
use crate::model::names::cache_key;
use crate::model::tool_set::WireTool;

pub(in crate::model) fn body(
    request: &ModelRequest,
    tools: &[&WireTool],
    turns: &[PastTurn],
) -> Value {
    // A model that does not reason has no reasoning to include.
    let reasons = prices::known(request.model).is_none_or(|model| !model.efforts.is_empty());
    let mut body = json!({
        "model": request.model,
        "stream": true,
        "store": false,
        "max_output_tokens": request.max_output_tokens,
        "instructions": (!request.system.is_empty()).then_some(request.system),
        "include": reasons.then_some(["reasoning.encrypted_content"]),
        "reasoning": request.effort.map(|effort| json!({"effort": effort})),
        "service_tier": request.service_tier,
        "prompt_cache_key": cache_key(request.cache_key),
    });
    body["input"] = turns.iter().flat_map(items).collect();
    if !tools.is_empty() {
        body["tools"] = tools.iter().copied().map(tool).collect();
        body["tool_choice"] = json!(request.tool_choice);
    }
    body
}

fn tool(WireTool { name, description, schema, .. }: &WireTool) -> Value {
    // Strict mode would make the model fill in every optional parameter.
    json!({"type": "function", "name": name, "description": description, "parameters": schema,
           "strict": false})
}

fn items(turn: &PastTurn) -> Vec<Value> {
    match turn {
        PastTurn::User(parts) => vec![message("user", parts.string_or(part))],
        PastTurn::Assistant(PastReply { native: Some(Value::Array(items)), .. }) => items.clone(),
        PastTurn::Assistant(PastReply { text, calls, .. }) => {
            let said = text.map(|text| message("assistant", text.into()));
            said.into_iter().chain(calls.iter().map(call)).collect()
        }
        PastTurn::Results(results) => results.iter().map(result).collect(),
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
        Part::Image { media_type, data } => {
            json!({"type": "input_image", "image_url": data_url(media_type, data), "detail": "auto"})
        }
    }
}
