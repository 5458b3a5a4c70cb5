use rota_core::base::Tokens;
use rota_core::conversation::markup;
use rota_core::ports::Stop;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::json::{append, items, text};
use crate::model::fault::{MAX_CALLS, TransportFailure};
use crate::model::partial_reply::{
    PartialCall, PartialReply, ReplyBuilder, StreamState, arguments_text,
};
use crate::model::usage::openai_tokens;

#[derive(Default)]
pub struct ChatReply {
    text: String,
    calls: Vec<ToolCallChunks>,
    /// DeepSeek and llama-server want it back.
    reasoning_content: String,
    /// OpenRouter wants them back.
    reasoning_details: Vec<Value>,
    has_choice: bool,
    refused: bool,
    stop: Option<Stop>,
    tokens: Option<Tokens>,
}

#[derive(Default)]
struct ToolCallChunks {
    index: Option<u64>,
    partial: PartialCall,
    /// Gemini's signature, which it wants back.
    extra_content: Value,
}

impl ReplyBuilder for ChatReply {
    fn event(&mut self, chunk: &Value) -> Result<StreamState, TransportFailure> {
        let usage = openai_tokens(&chunk["usage"], "prompt_tokens", "completion_tokens");
        self.tokens = usage.ok().and_then(|tokens| tokens.or(self.tokens));
        let choice = &chunk["choices"][0];
        self.has_choice |= choice.is_object();
        if choice["delta"].is_object() {
            self.add(&choice["delta"], true)?;
        } else {
            self.add(&choice["message"], false)?;
        }
        self.stop = match text(&choice["finish_reason"]) {
            "" => self.stop,
            "length" | "model_length" => Some(Stop::Truncated),
            "content_filter" => Some(Stop::Refused),
            "error" | "abort" | "insufficient_system_resource" => {
                return Err(TransportFailure::Truncated);
            }
            _ => Some(Stop::Complete),
        };
        // Usage follows the reason for stopping.
        Ok(StreamState::Open)
    }

    fn document(&mut self, document: &Value) -> Result<(), TransportFailure> {
        if !document["choices"][0]["message"].is_object() {
            return Err(TransportFailure::Malformed);
        }
        self.event(document)?;
        self.done();
        Ok(())
    }

    fn is_output(chunk: &Value) -> bool {
        let choice = &chunk["choices"][0];
        let fields =
            [&choice["delta"], &choice["message"]].into_iter().filter_map(Value::as_object);
        let is_written = |value: &Value| !(value.is_null() || value == "" || *value == json!([]));
        let has_content = |value: &Value| !text(value).is_empty() || !items(value).is_empty();
        fields.flatten().any(|(name, value)| match name.as_str() {
            "role" => false,
            // The model wrote these, even if they cannot be read.
            "content" | "tool_calls" => is_written(value),
            _ => has_content(value),
        })
    }

    fn done(&mut self) {
        self.stop = self.stop.or(self.has_choice.then_some(Stop::Complete));
    }

    fn finish(self) -> Option<PartialReply> {
        let stop = self.stop.map(|stop| if self.refused { Stop::Refused } else { stop })?;
        let mut message = Map::new();
        if !self.reasoning_content.is_empty() {
            message.insert("reasoning_content".into(), self.reasoning_content.into());
        }
        if !self.reasoning_details.is_empty() {
            message.insert("reasoning_details".into(), self.reasoning_details.into());
        }
        // A server with no parser for reasoning leaves it in the text.
        let text = markup::without_reasoning(&self.text);
        if text != self.text {
            message.insert("content".into(), self.text.into());
        }
        let (calls, extras): (_, Vec<_>) =
            self.calls.into_iter().map(|call| (call.partial, call.extra_content)).unzip();
        let native = (!message.is_empty() || extras.iter().any(Value::is_object))
            .then(|| json!({"message": message, "extra_content": extras}));
        Some(PartialReply { text, calls, native, stop, tokens: self.tokens })
    }
}

impl ChatReply {
    /// Adds a whole message, or a piece of one.
    fn add(&mut self, message: &Value, is_piece: bool) -> Result<(), TransportFailure> {
        let is_list = |field| message[field].is_array() || message[field].is_null();
        if !is_list("tool_calls") || !(is_list("content") || message["content"].is_string()) {
            return Err(TransportFailure::Malformed);
        }
        self.text.push_str(text(&message["content"]));
        let parts = items(&message["content"]).iter().filter(|part| part["type"] == "text");
        self.text.extend(parts.map(|part| text(&part["text"])));
        self.text.push_str(text(&message["refusal"]));
        self.refused |= !text(&message["refusal"]).is_empty();
        self.reasoning_content.push_str(text(&message["reasoning_content"]));
        for detail in items(&message["reasoning_details"]) {
            let last = self.reasoning_details.last_mut().filter(|_| is_piece);
            if !last.is_some_and(|last| extend_detail(last, detail)) {
                self.reasoning_details.push(detail.clone());
            }
        }
        for piece in items(&message["tool_calls"]) {
            let index = piece["index"].as_u64();
            let open = self.calls.iter_mut().rfind(|call| index.is_none() || call.index == index);
            match open.filter(|call| is_piece && call.is_continued_by(piece)) {
                Some(call) => call.add(piece),
                None => {
                    let mut call = ToolCallChunks { index, ..ToolCallChunks::default() };
                    call.add(piece);
                    self.calls.push(call);
                }
            }
            if self.calls.len() > MAX_CALLS {
                return Err(TransportFailure::TooLarge);
            }
        }
        Ok(())
    }
}

impl ToolCallChunks {
    /// Some servers give every call the same index, or none, and some repeat the name in every
    /// piece. So a piece starts a call if it has a name, and either a new id or a second object.
    fn is_continued_by(&self, piece: &Value) -> bool {
        let PartialCall { id, name, arguments } = &self.partial;
        let (new_id, function) = (text(&piece["id"]), &piece["function"]);
        if name.is_empty() || text(&function["name"]).is_empty() {
            return true;
        }
        let other_id = !id.is_empty() && !new_id.is_empty() && id != new_id;
        let second_object = arguments_text(&function["arguments"]).starts_with('{')
            && arguments.ends_with('}')
            && serde_json::from_str::<IgnoredAny>(arguments).is_ok();
        !(other_id || second_object || function["name"] != *name)
    }

    fn add(&mut self, piece: &Value) {
        let PartialCall { id, name, arguments } = &mut self.partial;
        for (field, value) in [(id, &piece["id"]), (name, &piece["function"]["name"])] {
            if field.is_empty() {
                field.push_str(text(value));
            }
        }
        arguments.push_str(&arguments_text(&piece["function"]["arguments"]));
        if piece["extra_content"].is_object() {
            self.extra_content = piece["extra_content"].clone();
        }
    }
}

/// Joins a piece of streamed reasoning to the block that it continues, since a signature covers
/// the whole. False if it starts a block of its own.
fn extend_detail(block: &mut Value, piece: &Value) -> bool {
    let field = match text(&piece["type"]) {
        "reasoning.text" => "text",
        "reasoning.summary" => "summary",
        _ => return false,
    };
    let is_open = text(&block["signature"]).is_empty();
    if !is_open || block["type"] != piece["type"] || block["index"] != piece["index"] {
        return false;
    }
    append(&mut block[field], text(&piece[field]));
    if piece["signature"].is_string() {
        block["signature"] = piece["signature"].clone();
    }
    true
}
