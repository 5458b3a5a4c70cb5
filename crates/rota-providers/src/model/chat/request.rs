use std::borrow::Cow;

use rota_core::ports::ModelRequest;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::model::history::{Part, PastReply, PastResult, PastTurn, data_url};
use crate::model::names::cache_key;
use crate::model::quirks::Quirks;
use crate::model::tool_set::WireTool;

#[derive(Serialize)]
pub(in crate::model) struct Lists<'a> {
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Message<'a> {
    Text { role: &'static str, content: Cow<'a, str> },
    Result { role: &'static str, tool_call_id: &'a str, content: Cow<'a, str> },
    Reply(Reply<'a>),
    Other(Box<Value>),
}

#[derive(Serialize)]
#[serde(tag = "role", rename = "assistant")]
struct Reply<'a> {
    /// `None` if `native` has the content.
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<&'a str>,
    #[serde(flatten)]
    native: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
}

#[derive(Serialize)]
struct Call<'a> {
    id: &'a str,
    r#type: &'static str,
    function: CalledFunction<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct CalledFunction<'a> {
    name: &'a str,
    arguments: String,
}

pub(in crate::model) fn body<'a>(
    quirks: &Quirks,
    request: &ModelRequest<'a>,
    tools: &[&'a WireTool],
    turns: &'a [PastTurn],
) -> (Value, Lists<'a>) {
    let fields = json!({
        "model": request.model,
        "stream": true,
        "stream_options": {"include_usage": true},
        quirks.limit_field: request.max_output_tokens,
        "prompt_cache_key": cache_key(request.cache_key).filter(|_| quirks.takes_cache_key),
        "reasoning_effort": request.effort,
        "service_tier": request.service_tier,
        "tool_choice": (!tools.is_empty()).then_some(request.tool_choice),
    });
    let tools = tools.iter().copied().map(tool).collect();
    (fields, Lists { messages: messages(quirks, request.system, turns), tools })
}

fn tool(WireTool { name, description, schema, .. }: &WireTool) -> Tool<'_> {
    Tool { function: Function { name, description, parameters: schema } }
}

fn messages<'a>(quirks: &Quirks, system: &'a str, turns: &'a [PastTurn]) -> Vec<Message<'a>> {
    let mut messages = Vec::with_capacity(turns.len() + 1);
    if !system.is_empty() {
        messages.push(Message::Text { role: "system", content: system.into() });
    }
    for turn in turns {
        match turn {
            PastTurn::User(parts) => {
                let message = match turn.has_images() {
                    true => user_message(parts.string_or(part)),
                    false => Message::Text { role: "user", content: parts.text() },
                };
                add_user_message(&mut messages, message, quirks);
            }
            PastTurn::Assistant(reply) => messages.push(Message::Reply(assistant(reply, quirks))),
            PastTurn::Results(results) => {
                messages.extend(results.iter().map(|PastResult { call_id, parts, .. }| {
                    Message::Result { role: "tool", tool_call_id: call_id, content: parts.text() }
                }));
                if let Some(images) = images(results) {
                    add_user_message(&mut messages, user_message(images), quirks);
                }
            }
        }
    }
    messages
}

fn user_message(content: Value) -> Message<'static> {
    Message::Other(json!({"role": "user", "content": content}).into())
}

fn add_user_message<'a>(messages: &mut Vec<Message<'a>>, message: Message<'a>, quirks: &Quirks) {
    let follows_results = matches!(messages.last(), Some(Message::Result { .. }));
    let between = quirks.reply_after_results.filter(|_| follows_results);
    messages
        .extend(between.map(|reply| Message::Text { role: "assistant", content: reply.into() }));
    messages.push(message);
}

fn assistant<'a>(reply: &'a PastReply, quirks: &Quirks) -> Reply<'a> {
    let native = reply.native.unwrap_or(&Value::Null);
    let missing = quirks.missing_reasoning.map(|it| ("reasoning_content".into(), it.into()));
    let own = native["message"].as_object().cloned().unwrap_or_default();
    let calls = reply.calls.iter().enumerate().map(|(position, call)| Call {
        id: &call.id,
        r#type: "function",
        function: CalledFunction { name: &call.name, arguments: call.arguments.to_string() },
        extra_content: match (&native["extra_content"][position], quirks.missing_signature) {
            (extra @ Value::Object(_), _) => Some(extra.clone()),
            // Only the first of a reply's calls is signed.
            (_, Some(signature)) if position == 0 => {
                Some(json!({"google": {"thought_signature": signature}}))
            }
            _ => None,
        },
    });
    Reply {
        // An empty string, because some chat templates fail on null.
        content: (!own.contains_key("content")).then(|| reply.text.unwrap_or_default()),
        native: missing.into_iter().chain(own).collect(),
        tool_calls: calls.collect(),
    }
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
