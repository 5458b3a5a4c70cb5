use rota_core::ports::ModelRequest;
use serde_json::{Value, json};

use crate::model::history::{Part, PastReply, PastResult, PastTurn, data_url};
use crate::model::names::cache_key;
use crate::model::quirks::Quirks;
use crate::model::tool_set::WireTool;

pub(in crate::model) fn body(
    quirks: &Quirks,
    request: &ModelRequest,
    tools: &[&WireTool],
    turns: &[PastTurn],
) -> Value {
    let mut body = json!({
        "model": request.model,
        "stream": true,
        "stream_options": {"include_usage": true},
        quirks.limit_field: request.max_output_tokens,
        "prompt_cache_key": cache_key(request.cache_key).filter(|_| quirks.takes_cache_key),
        "reasoning_effort": request.effort,
        "service_tier": request.service_tier,
    });
    body["messages"] = messages(quirks, request.system, turns).into();
    if !tools.is_empty() {
        body["tools"] = tools.iter().copied().map(tool).collect();
        body["tool_choice"] = json!(request.tool_choice);
    }
    body
}

fn tool(WireTool { name, description, schema, .. }: &WireTool) -> Value {
    let function = json!({"name": name, "description": description, "parameters": schema});
    json!({"type": "function", "function": function})
}

fn messages(quirks: &Quirks, system: &str, turns: &[PastTurn]) -> Vec<Value> {
    let mut messages = Vec::new();
    if !system.is_empty() {
        messages.push(json!({"role": "system", "content": system}));
    }
    for turn in turns {
        match turn {
            PastTurn::User(parts) => {
                add_user_message(&mut messages, parts.string_or(part), quirks);
            }
            PastTurn::Assistant(reply) => messages.push(assistant(reply, quirks)),
            PastTurn::Results(results) => {
                messages.extend(results.iter().map(|PastResult { call_id, parts, .. }| {
                    json!({"role": "tool", "tool_call_id": call_id, "content": parts.text()})
                }));
                if let Some(images) = images(results) {
                    add_user_message(&mut messages, images, quirks);
                }
            }
        }
    }
    messages
}

fn add_user_message(messages: &mut Vec<Value>, content: Value, quirks: &Quirks) {
    let follows_results = messages.last().is_some_and(|last| last["role"] == "tool");
    let between = quirks.reply_after_results.filter(|_| follows_results);
    messages.extend(between.map(|reply| json!({"role": "assistant", "content": reply})));
    messages.push(json!({"role": "user", "content": content}));
}

fn assistant(reply: &PastReply, quirks: &Quirks) -> Value {
    let native = reply.native.unwrap_or(&Value::Null);
    // An empty string, because some chat templates fail on null.
    let mut message = json!({"role": "assistant", "content": reply.text.unwrap_or_default()});
    if let Some(reasoning) = quirks.missing_reasoning {
        message["reasoning_content"] = reasoning.into();
    }
    for (field, value) in native["message"].as_object().into_iter().flatten() {
        message[field] = value.clone();
    }
    let calls = reply.calls.iter().enumerate().map(|(position, call)| {
        let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
        let mut call = json!({"id": call.id, "type": "function", "function": function});
        if let extra @ Value::Object(_) = &native["extra_content"][position] {
            call["extra_content"] = extra.clone();
        } else if let (0, Some(signature)) = (position, quirks.missing_signature) {
            // Only the first of a reply's calls is signed.
            call["extra_content"] = json!({"google": {"thought_signature": signature}});
        }
        call
    });
    if !reply.calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    message
}

/// A tool's message takes only text, so the images of a batch follow its last result.
fn images(results: &[PastResult]) -> Option<Value> {
    let mut content = Vec::new();
    for result in results {
        let label = format!("An image from the result of tool call {}:", result.call_id);
        for image in result.parts.images() {
            content.extend([json!({"type": "text", "text": label}), part(image)]);
        }
    }
    (!content.is_empty()).then(|| content.into())
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Image { media_type, data } => {
            json!({"type": "image_url", "image_url": {"url": data_url(media_type, data)}})
        }
    }
}
