use std::collections::BTreeMap;

use rota_core::base::Tokens;
use rota_core::ports::Stop;
use serde_json::Value;

use crate::json::{append, items, text};
use crate::model::fault::TransportFailure;
use crate::model::partial_reply::{
    PartialCall, PartialReply, Progress, ReplyBuilder, arguments_text,
};

#[derive(Default)]
pub struct AnthropicReply {
    by_index: BTreeMap<u64, Block>,
    stop: Option<Stop>,
    usage: Usage,
}

struct Block {
    /// Always an object.
    value: Value,
    /// A call's input as streamed so far.
    partial_json: String,
}

#[derive(Default)]
struct Usage {
    uncached: Option<u64>,
    cached: Option<u64>,
    cache_write: Option<u64>,
    output: Option<u64>,
}

impl ReplyBuilder for AnthropicReply {
    fn event(&mut self, event: &Value) -> Result<Progress, TransportFailure> {
        let index = event["index"].as_u64().unwrap_or(0);
        match text(&event["type"]) {
            "message_start" => self.usage.update(&event["message"]["usage"]),
            "content_block_start" => self.start(index, &event["content_block"])?,
            "content_block_delta" => {
                self.by_index
                    .get_mut(&index)
                    .ok_or(TransportFailure::Malformed)?
                    .add(&event["delta"]);
            }
            "message_delta" => {
                self.usage.update(&event["usage"]);
                self.stop = event["delta"]["stop_reason"].as_str().map(stop).or(self.stop);
            }
            "message_stop" => {
                self.stop.get_or_insert(Stop::Complete);
                return Ok(Progress::Done);
            }
            _ => {}
        }
        Ok(Progress::More)
    }

    fn document(&mut self, message: &Value) -> Result<(), TransportFailure> {
        if !message["content"].is_array() {
            return Err(TransportFailure::Malformed);
        }
        self.usage.update(&message["usage"]);
        self.stop = Some(stop(text(&message["stop_reason"])));
        (0..)
            .zip(items(&message["content"]))
            .try_for_each(|(index, block)| self.start(index, block))
    }

    fn is_output(event: &Value) -> bool {
        text(&event["type"]).starts_with("content_block")
    }

    fn service_tier(event: &Value) -> &Value {
        &event.get("message").unwrap_or(event)["usage"]["service_tier"]
    }

    fn finish(self) -> Option<PartialReply> {
        let stop = self.stop?;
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
        Some(PartialReply {
            text: said,
            calls,
            native,
            stop,
            tokens: self.usage.tokens(),
            service_tier: None,
        })
    }
}

impl AnthropicReply {
    fn start(&mut self, index: u64, value: &Value) -> Result<(), TransportFailure> {
        let block = Block { value: value.clone(), partial_json: String::new() };
        let is_new = self.by_index.insert(index, block).is_none();
        if is_new && value.is_object() { Ok(()) } else { Err(TransportFailure::Malformed) }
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

    /// Also puts the streamed input into the block, which goes back with an object there.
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

impl Usage {
    /// Counts are running totals, and one that is left out keeps its value.
    fn update(&mut self, usage: &Value) {
        for (count, field) in [
            (&mut self.uncached, "input_tokens"),
            (&mut self.cached, "cache_read_input_tokens"),
            (&mut self.cache_write, "cache_creation_input_tokens"),
            (&mut self.output, "output_tokens"),
        ] {
            *count = usage[field].as_u64().or(*count);
        }
    }

    fn tokens(&self) -> Option<Tokens> {
        let (cached, cache_write) = (self.cached.unwrap_or(0), self.cache_write.unwrap_or(0));
        let input = self.uncached?.saturating_add(cached).saturating_add(cache_write);
        (input > 0).then_some(Tokens { input, cached, cache_write, output: self.output? })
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
