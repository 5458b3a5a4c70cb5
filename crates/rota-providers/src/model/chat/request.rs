use rota_core::ports::ModelRequest;
use serde_json::{Value, json};

use crate::model::history::{Image, Part, PastReply, PastResult, Turn};
use crate::model::names::NameRules;
use crate::model::tool_set::{WireTool, WireTools};

pub(in crate::model) fn body(
    host: &str,
    request: &ModelRequest,
    tools: &WireTools,
    turns: &[Turn],
) -> Value {
    let mut body = json!({
        "model": request.model,
        "stream": true,
        "stream_options": {"include_usage": true},
    });
    body["messages"] = messages(request.system, turns).into();
    // OpenAI refuses the old name of the limit. Other servers may ignore the new one, which would
    // lift the limit, or refuse fields that they do not know.
    if is_openai(host, request.model) {
        body["max_completion_tokens"] = request.max_output_tokens.into();
        if !request.cache_key.is_empty() {
            body["prompt_cache_key"] = NameRules::CACHE_KEY.conform(request.cache_key).into();
        }
    } else {
        body["max_tokens"] = request.max_output_tokens.into();
    }
    if let Some(effort) = request.effort {
        body["reasoning_effort"] = effort.into();
    }
    if let Some(tier) = request.service_tier {
        body["service_tier"] = tier.into();
    }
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

fn tool(tool: &WireTool) -> Value {
    let WireTool { name, description, schema, .. } = tool;
    let function = json!({"name": name, "description": description, "parameters": schema});
    json!({"type": "function", "function": function})
}

fn messages(system: &str, turns: &[Turn]) -> Vec<Value> {
    let mut messages = Vec::new();
    if !system.is_empty() {
        messages.push(json!({"role": "system", "content": system}));
    }
    for turn in turns {
        match turn {
            Turn::User(parts) => {
                messages.push(json!({"role": "user", "content": parts.string_or(part)}))
            }
            Turn::Assistant(reply) => messages.push(assistant(reply)),
            Turn::Results(results) => {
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
        for shown in result.parts.images() {
            content.extend([json!({"type": "text", "text": label}), image(shown)]);
        }
    }
    (!content.is_empty()).then(|| json!({"role": "user", "content": content}))
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Image(shown) => image(shown),
    }
}

fn image(image: &Image) -> Value {
    json!({"type": "image_url", "image_url": {"url": image.data_url()}})
}
