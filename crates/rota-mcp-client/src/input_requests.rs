//! A server's requests for sampling and its questions, and the answers. Both versions write them alike.

use rmcp::model::Tool;
use rota_core::conversation::{Content, Message, Reply, ToolCall, ToolOutput, ToolSpec};
use rota_core::ports::{Answer, InputRequest, Stop, ToolChoice};
use serde::Deserialize;
use serde_json::{Value, json};

use super::content;

/// Why a request is not put to the engine.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Unsupported {
    #[error("the server asked for sampling, which needs `sampling = true` in its configuration")]
    Sampling,
    #[error("the server asked for something that rota does not offer")]
    Method,
    #[error("the server's request is malformed")]
    Malformed,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sampling {
    messages: Vec<SamplingMessage>,
    system_prompt: Option<String>,
    max_tokens: u32,
    tools: Option<Vec<Tool>>,
    tool_choice: Option<SamplingChoice>,
}

#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum SamplingMessage {
    User { content: Value },
    Assistant { content: Value },
}

#[derive(Deserialize)]
struct SamplingChoice {
    mode: Option<ToolChoice>,
}

/// Reads a request's `method` and `params`.
pub(super) fn read(request: &Value, may_sample: bool) -> Result<InputRequest, Unsupported> {
    let params = &request["params"];
    match request["method"].as_str() {
        Some("sampling/createMessage") if may_sample => {
            sample(params).ok_or(Unsupported::Malformed)
        }
        Some("sampling/createMessage") => Err(Unsupported::Sampling),
        Some("elicitation/create") if params["mode"].as_str().is_none_or(|it| it == "form") => {
            question(params).ok_or(Unsupported::Malformed)
        }
        _ => Err(Unsupported::Method),
    }
}

fn question(params: &Value) -> Option<InputRequest> {
    let schema = params.get("requestedSchema").filter(|schema| schema.is_object())?.clone();
    Some(InputRequest::Question { message: params["message"].as_str()?.into(), schema })
}

fn sample(params: &Value) -> Option<InputRequest> {
    let sampling = Sampling::deserialize(params).ok()?;
    let mut messages = Vec::new();
    // The last reply's calls, which the next message must answer and no other may.
    let mut unanswered = Vec::new();
    for message in &sampling.messages {
        match message {
            SamplingMessage::User { content } => {
                messages.extend(user_turn(content::blocks(content), &unanswered)?);
                unanswered.clear();
            }
            SamplingMessage::Assistant { content } if unanswered.is_empty() => {
                let reply = reply(content::blocks(content))?;
                unanswered = reply.calls.iter().map(|call| call.id.clone()).collect();
                messages.push(Message::Assistant(reply));
            }
            SamplingMessage::Assistant { .. } => return None,
        }
    }
    let tools = sampling.tools.into_iter().flatten().map(|tool| ToolSpec {
        name: tool.name.into(),
        description: tool.description.unwrap_or_default().into(),
        input_schema: json!(tool.input_schema).into(),
    });
    let is_whole = unanswered.is_empty() && !messages.is_empty() && sampling.max_tokens > 0;
    is_whole.then(|| InputRequest::Sample {
        system: sampling.system_prompt.unwrap_or_default(),
        messages,
        tools: tools.collect(),
        tool_choice: sampling.tool_choice.and_then(|choice| choice.mode).unwrap_or_default(),
        max_tokens: sampling.max_tokens,
    })
}

/// One result for each of `calls`, in their order, and then whatever else was said.
fn user_turn(blocks: &[Value], calls: &[String]) -> Option<Vec<Message>> {
    let (results, said): (Vec<_>, Vec<_>) =
        blocks.iter().partition(|block| block["type"] == "tool_result");
    if results.len() != calls.len() {
        return None;
    }
    let results = calls.iter().map(|id| {
        let result = results.iter().find(|result| result["toolUseId"] == *id)?;
        Some(Message::Tool { call_id: id.clone(), output: content::output(result) })
    });
    let said: Vec<Content> = said.into_iter().map(content::part).collect();
    results.chain((!said.is_empty()).then_some(Some(Message::User { content: said }))).collect()
}

fn reply(blocks: &[Value]) -> Option<Reply> {
    let mut calls: Vec<ToolCall> = Vec::new();
    let mut said = ToolOutput::default();
    for block in blocks {
        if block["type"] != "tool_use" {
            said.content.push(content::part(block));
            continue;
        }
        let is_new = |id: &&str| !id.is_empty() && calls.iter().all(|call| call.id != *id);
        calls.push(ToolCall {
            id: block["id"].as_str().filter(is_new)?.into(),
            tool: block["name"].as_str()?.into(),
            arguments: Value::Object(block["input"].as_object()?.clone()),
        });
    }
    Some(Reply { text: said.to_text(), calls, native: None })
}

/// The result that answers a request. Only a question can be declined in this way.
pub(super) fn write(answer: &Answer) -> Value {
    match answer {
        Answer::Sampled { reply, stop, model } => sampled(reply, *stop, model),
        Answer::Accepted(content) => json!({"action": "accept", "content": content}),
        Answer::Declined => json!({"action": "decline"}),
    }
}

fn sampled(reply: &Reply, stop: Stop, model: &str) -> Value {
    let text = json!({"type": "text", "text": reply.text});
    // A server that offered no tools may take only a single block.
    let content = if reply.calls.is_empty() {
        text
    } else {
        let calls = reply.calls.iter().map(|call| {
            // MCP takes only an object. The server's own check of an empty one corrects the model.
            let input = call.arguments.as_object().cloned().unwrap_or_default();
            json!({"type": "tool_use", "id": call.id, "name": call.tool, "input": input})
        });
        (!reply.text.is_empty()).then_some(text).into_iter().chain(calls).collect()
    };
    let stop_reason = match stop {
        Stop::Complete if reply.calls.is_empty() => "endTurn",
        Stop::Complete => "toolUse",
        Stop::Truncated => "maxTokens",
        Stop::Refused => "refusal",
    };
    json!({"role": "assistant", "content": content, "model": model, "stopReason": stop_reason})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sampling(messages: Value) -> Value {
        json!({"method": "sampling/createMessage", "params": {
            "messages": messages, "maxTokens": 9, "systemPrompt": "Be brief",
            "tools": [{"name": "add", "inputSchema": {"type": "object"}}],
            "toolChoice": {"mode": "required"}}})
    }

    fn uses(ids: &[&str]) -> Value {
        let block = |id| json!({"type": "tool_use", "id": id, "name": "add", "input": {}});
        json!({"role": "assistant", "content": ids.iter().map(block).collect::<Value>()})
    }

    fn results(ids: &[&str]) -> Value {
        let text = |id| json!([{"type": "text", "text": id}]);
        let block = |id| json!({"type": "tool_result", "toolUseId": id, "content": text(id)});
        json!({"role": "user", "content": ids.iter().map(block).collect::<Value>()})
    }

    fn call(id: &str) -> ToolCall {
        ToolCall { id: id.into(), tool: "add".into(), arguments: json!({}) }
    }

    #[test]
    fn tool_results_follow_the_order_of_their_calls() {
        let hi = json!({"role": "user", "content": {"type": "text", "text": "hi"}});
        let request = sampling(json!([hi, uses(&["a", "b"]), results(&["b", "a"])]));
        let result = |id: &str| Message::Tool { call_id: id.into(), output: ToolOutput::text(id) };
        let reply = Reply { calls: vec![call("a"), call("b")], ..Reply::default() };
        let expected = InputRequest::Sample {
            system: "Be brief".into(),
            messages: vec![
                Message::user("hi"),
                Message::Assistant(reply),
                result("a"),
                result("b"),
            ],
            tools: vec![ToolSpec {
                name: "add".into(),
                description: String::new(),
                input_schema: json!({"type": "object"}).into(),
            }],
            tool_choice: ToolChoice::Required,
            max_tokens: 9,
        };
        assert_eq!(read(&request, true), Ok(expected));
    }

    #[test]
    fn conversation_whose_calls_and_results_differ_is_refused() {
        for messages in [
            json!([]),
            json!([uses(&["a"])]),
            json!([results(&["a"])]),
            json!([uses(&["a"]), results(&["b"])]),
            json!([uses(&["a"]), uses(&["b"]), results(&["b"])]),
            json!([uses(&["a", "a"]), results(&["a", "a"])]),
        ] {
            assert_eq!(
                read(&sampling(messages.clone()), true),
                Err(Unsupported::Malformed),
                "{messages}"
            );
        }
    }

    #[test]
    fn only_what_was_declared_is_offered() {
        let by_url = json!({"method": "elicitation/create", "params": {"mode": "url"}});
        assert_eq!(read(&by_url, true), Err(Unsupported::Method));
        assert_eq!(read(&json!({"method": "roots/list"}), true), Err(Unsupported::Method));
        assert_eq!(read(&sampling(json!([])), false), Err(Unsupported::Sampling));
    }

    #[test]
    fn reply_with_calls_is_a_list_of_tool_uses() {
        let reply = Reply { calls: vec![call("a")], ..Reply::default() };
        let written = sampled(&reply, Stop::Complete, "small");
        assert_eq!(written["content"], uses(&["a"])["content"]);
        assert_eq!(written["stopReason"], "toolUse");
    }
}
