use rota_core::ports::{ModelRequest, ToolChoice};
use serde_json::{Value, json};

use super::prefix::Prefix;
use crate::model::history::{Part, PastCall, PastReply, PastResult, PastTurn};
use crate::model::tool_set::WireTool;

/// The body, and the prefix that the reply will follow.
pub(in crate::model) fn body(
    request: &ModelRequest,
    tools: &[&WireTool],
    turns: &[PastTurn],
) -> (Value, Prefix) {
    let mut body = json!({
        "model": request.model,
        "stream": true,
        "max_tokens": request.max_output_tokens,
        "output_config": request.effort.map(|effort| json!({"effort": effort})),
        "service_tier": request.service_tier,
    });
    let mut tools: Vec<Value> = tools.iter().copied().map(tool).collect();
    let mut prefix = Prefix::default();
    prefix.extend(&json!([request.system, tools]));
    body["messages"] = messages(turns, &mut prefix);
    if !request.system.trim().is_empty() {
        let mut system = vec![text(request.system)];
        cache_through(&mut system);
        body["system"] = system.into();
    }
    if !tools.is_empty() {
        cache_through(&mut tools);
        body["tools"] = tools.into();
        let choice = match request.tool_choice {
            ToolChoice::Auto => "auto",
            ToolChoice::Required => "any",
            ToolChoice::None => "none",
        };
        body["tool_choice"] = json!({"type": choice});
    }
    (body, prefix)
}

fn messages(turns: &[PastTurn], prefix: &mut Prefix) -> Value {
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    for turn in turns {
        let (role, blocks) = match turn {
            PastTurn::User(parts) => ("user", parts.0.iter().map(part).collect()),
            PastTurn::Assistant(reply) => ("assistant", assistant(reply, prefix)),
            PastTurn::Results(results) => ("user", results.iter().map(result).collect()),
        };
        prefix.extend(&json!([role, blocks]));
        match messages.last_mut() {
            Some((last_role, content)) if *last_role == role => content.extend(blocks),
            _ => messages.push((role, blocks)),
        }
    }
    // The last mark writes the cache. The one before reads what the last request wrote, which a
    // large batch would put beyond the few blocks that the provider searches by itself.
    for (_, content) in messages.iter_mut().rev().filter(|(role, _)| *role == "user").take(2) {
        cache_through(content);
    }
    messages.into_iter().map(|(role, content)| json!({"role": role, "content": content})).collect()
}

/// Asks for everything up to the end of `blocks` to be cached. A request may do so four times.
fn cache_through(blocks: &mut [Value]) {
    if let Some(last) = blocks.last_mut() {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
}

fn assistant(reply: &PastReply, prefix: &Prefix) -> Vec<Value> {
    match reply.native.and_then(|sealed| prefix.unseal(sealed)) {
        Some(content) => content.clone(),
        None => reply.text.map(text).into_iter().chain(reply.calls.iter().map(call)).collect(),
    }
}

fn tool(WireTool { name, description, schema, .. }: &WireTool) -> Value {
    json!({"name": name, "description": description, "input_schema": schema})
}

fn call(PastCall { id, name, arguments }: &PastCall) -> Value {
    json!({"type": "tool_use", "id": id, "name": name, "input": arguments})
}

fn result(PastResult { call_id, parts, is_error }: &PastResult) -> Value {
    // An error result takes only text.
    let content = if *is_error { parts.text().into() } else { parts.string_or(part) };
    json!({"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error})
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(words) => text(words),
        Part::Image { media_type, data } => {
            let source = json!({"type": "base64", "media_type": media_type, "data": data});
            json!({"type": "image", "source": source})
        }
    }
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}
