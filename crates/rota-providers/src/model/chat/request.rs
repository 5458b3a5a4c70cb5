use rota_core::ports::ModelRequest;
use serde_json::{Value, json};

use crate::model::history::{Part, PastReply, PastResult, PastTurn, data_url};
use crate::model::names::cache_key;
use crate::model::tool_set::{WireTool, WireTools};

pub(in crate::model) fn body(
    host: &str,
    request: &ModelRequest,
    tools: &WireTools,
    turns: &[PastTurn],
) -> Value {
    // OpenAI refuses the old name of the limit. Other servers may ignore the new one, which would
    // lift the limit, or refuse fields that they do not know.
    let (limit_name, cache_key) = match is_openai(host, request.model) {
        true => ("max_completion_tokens", cache_key(request.cache_key)),
        false => ("max_tokens", None),
    };
    let mut body = json!({
        "model": request.model,
        "stream": true,
        "stream_options": {"include_usage": true},
        limit_name: request.max_output_tokens,
        "prompt_cache_key": cache_key,
        "reasoning_effort": request.effort,
        "service_tier": request.service_tier,
    });
    body["messages"] = messages(request.system, turns).into();
    if !tools.tools.is_empty() {
        body["tools"] = tools.tools.iter().map(tool).collect();
        body["tool_choice"] = json!(request.tool_choice);
    }
    body
}

/// Whether OpenAI serves the request, itself or behind a gateway.
fn is_openai(host: &str, model: &str) -> bool {
    let version = model.strip_prefix("gpt-").or(model.strip_prefix('o')).unwrap_or_default();
    version.starts_with(|c: char| c.is_ascii_digit())
        || [".openai.com", ".openai.azure.com"].iter().any(|domain| host.ends_with(domain))
}

fn tool(WireTool { name, description, schema, .. }: &WireTool) -> Value {
    let function = json!({"name": name, "description": description, "parameters": schema});
    json!({"type": "function", "function": function})
}

fn messages(system: &str, turns: &[PastTurn]) -> Vec<Value> {
    let mut messages = Vec::new();
    if !system.is_empty() {
        messages.push(json!({"role": "system", "content": system}));
    }
    for turn in turns {
        match turn {
            PastTurn::User(parts) => {
                messages.push(json!({"role": "user", "content": parts.string_or(part)}))
            }
            PastTurn::Assistant(reply) => messages.push(assistant(reply)),
            PastTurn::Results(results) => {
                messages.extend(results.iter().map(|PastResult { call_id, parts, .. }| {
                    json!({"role": "tool", "tool_call_id": call_id, "content": parts.text()})
                }));
                messages.extend(images(results));
            }
        }
    }
    messages
}

fn assistant(reply: &PastReply) -> Value {
    let native = reply.native.unwrap_or(&Value::Null);
    // An empty string, because some chat templates fail on null.
    let mut message = json!({"role": "assistant", "content": reply.text.unwrap_or_default()});
    for (field, value) in native["message"].as_object().into_iter().flatten() {
        message[field] = value.clone();
    }
    let calls = reply.calls.iter().enumerate().map(|(position, call)| {
        let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
        let mut call = json!({"id": call.id, "type": "function", "function": function});
        if let extra @ Value::Object(_) = &native["extra_content"][position] {
            call["extra_content"] = extra.clone();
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
    (!content.is_empty()).then(|| json!({"role": "user", "content": content}))
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Image { media_type, data } => {
            json!({"type": "image_url", "image_url": {"url": data_url(media_type, data)}})
        }
    }
}
