use std::collections::BTreeMap;

use rota_core::ports::Stop;
use serde_json::Value;

use crate::json::{append, items, text};
use crate::model::fault::TransportFailure;
use crate::model::partial_reply::{
    PartialCall, PartialReply, ReplyBuilder, StreamState, arguments_text,
};
use crate::model::usage::anthropic_tokens;

#[derive(Default)]
pub struct AnthropicReply {
    by_index: BTreeMap<u64, Block>,
    stop: Option<Stop>,
    /// The latest of each running total.
    usage: Value,
}

struct Block {
    /// Always an object.
    value: Value,
    /// A call's input as streamed so far.
    partial_json: String,
}

impl ReplyBuilder for AnthropicReply {
    fn event(&mut self, event: &Value) -> Result<StreamState, TransportFailure> {
        let index = event["index"].as_u64().unwrap_or(0);
        match text(&event["type"]) {
            "message_start" => {
                self.count(&event["message"]["usage"]);
                // This count is from before the model wrote, so it must not pass for the last.
                self.usage.get_mut("output_tokens").map(Value::take);
            }
            "content_block_start" => self.start(index, &event["content_block"])?,
            "content_block_delta" => {
                let block = self.by_index.get_mut(&index).ok_or(TransportFailure::Malformed)?;
                block.add(&event["delta"]);
            }
            "message_delta" => {
                self.count(&event["usage"]);
                self.stop = event["delta"]["stop_reason"].as_str().map(stop).or(self.stop);
            }
            "message_stop" => {
                self.stop.get_or_insert(Stop::Complete);
                return Ok(StreamState::Ended);
            }
            _ => {}
        }
        Ok(StreamState::Open)
    }

    fn document(&mut self, message: &Value) -> Result<(), TransportFailure> {
        if !message["content"].is_array() {
            return Err(TransportFailure::Malformed);
        }
        self.count(&message["usage"]);
        self.stop = Some(stop(text(&message["stop_reason"])));
        (0..)
            .zip(items(&message["content"]))
            .try_for_each(|(index, block)| self.start(index, block))
    }

    fn is_output(event: &Value) -> bool {
        text(&event["type"]).starts_with("content_block")
    }

    fn finish(self) -> Option<PartialReply> {
        let (stop, tokens) = (self.stop?, anthropic_tokens(&self.usage).ok().flatten());
        let (mut said, mut calls, mut content) = (String::new(), Vec::new(), Vec::new());
        let mut has_more = false;
        for mut block in self.by_index.into_values() {
            match text(&block.value["type"]) {
                "text" => {
                    let words = text(&block.value["text"]);
                    said.push_str(words);
                    // The API writes blank text blocks, but does not take them back.
                    if words.trim().is_empty() {
                        continue;
                    }
                }
                "tool_use" => calls.push(block.finish_call()),
                _ => has_more = true,
            }
            content.push(block.value);
        }
        let native = has_more.then(|| content.into());
        Some(PartialReply { text: said, calls, native, stop, tokens })
    }
}

impl AnthropicReply {
    fn start(&mut self, index: u64, value: &Value) -> Result<(), TransportFailure> {
        let block = Block { value: value.clone(), partial_json: String::new() };
        let is_new = self.by_index.insert(index, block).is_none();
        if is_new && value.is_object() { Ok(()) } else { Err(TransportFailure::Malformed) }
    }

    /// A total that an event leaves out keeps its value.
    fn count(&mut self, usage: &Value) {
        for (name, total) in usage.as_object().into_iter().flatten() {
            if !total.is_null() {
                self.usage[name] = total.clone();
            }
        }
    }
}

impl Block {
    fn add(&mut self, delta: &Value) {
        match text(&delta["type"]) {
            "text_delta" => append(&mut self.value["text"], text(&delta["text"])),
            "thinking_delta" => append(&mut self.value["thinking"], text(&delta["thinking"])),
            "signature_delta" => self.value["signature"] = delta["signature"].clone(),
            "input_json_delta" => self.partial_json.push_str(text(&delta["partial_json"])),
            _ => {}
        }
    }

    /// Also puts the streamed input into the block, which must go back with an object there.
    /// Input that is no object stays in the call, which is then answered with an error.
    fn finish_call(&mut self) -> PartialCall {
        let arguments = match std::mem::take(&mut self.partial_json) {
            streamed if streamed.is_empty() => arguments_text(&self.value["input"]),
            streamed => streamed,
        };
        self.value["input"] = Value::Object(serde_json::from_str(&arguments).unwrap_or_default());
        let (id, name) = (text(&self.value["id"]).into(), text(&self.value["name"]).into());
        PartialCall { id, name, arguments }
    }
}

fn stop(reason: &str) -> Stop {
    match reason {
        "refusal" => Stop::Refused,
        "max_tokens"
        | "model_context_window_exceeded"
        | "pause_turn"
        | "schema_enforcement_failed" => Stop::Truncated,
        _ => Stop::Complete,
    }
}
