//! How large messages and results count: in tokens for models, and in bytes for limits.

use serde_json::{Value, json};

use crate::conversation::{Content, Message, ToolOutput, ToolSpec};
use crate::ports::InputRequests;

/// A way to count tokens without the provider's tokeniser.
#[derive(Clone, Copy, Debug)]
pub struct Measure {
    pub(super) bytes_per_token: u64,
    /// For the markup around a message, a call or a tool.
    per_item: u64,
    per_image: u64,
}

/// More than most text has. It decides what fits in a model's context.
pub const ESTIMATE: Measure = Measure { bytes_per_token: 3, per_item: 8, per_image: 2000 };

/// More than any text has, since no token is shorter than a byte. Money is reserved by it. The
/// dearest image is gpt-4o-mini's largest, at 48,169 tokens.
pub const UPPER_BOUND: Measure = Measure { bytes_per_token: 1, per_item: 32, per_image: 50_000 };

impl Measure {
    pub fn text(self, text: &str) -> u64 {
        self.bytes(text.len())
    }

    fn bytes(self, bytes: usize) -> u64 {
        (bytes as u64).div_ceil(self.bytes_per_token)
    }

    pub fn tools(self, tools: &[ToolSpec]) -> u64 {
        let tokens = |tool: &ToolSpec| {
            self.text(&tool.name)
                + self.text(&tool.description)
                + self.bytes(tool.input_schema.bytes())
        };
        tools.iter().map(|tool| self.per_item + tokens(tool)).sum()
    }

    pub fn message(self, message: &Message) -> u64 {
        let parts = |content: &[Content]| -> u64 {
            let part = |part: &Content| match part {
                Content::Text { text } => self.text(text),
                Content::Image { .. } => self.per_image,
            };
            content.iter().map(part).sum()
        };
        let tokens = match message {
            Message::User { content } => parts(content),
            Message::Tool { output, .. } => {
                let structured = output.unrepeated_structured().map(Value::to_string);
                parts(&output.content) + structured.map_or(0, |text| self.text(&text))
            }
            Message::Assistant(reply) => {
                let calls = reply.calls.iter().map(|it| format!("{}{}", it.tool, it.arguments));
                let calls: u64 = calls.map(|call| self.per_item + self.text(&call)).sum();
                let native = reply.native.as_ref().map(|native| native.blocks.to_string());
                native.map_or(0, |native| self.text(&native)) + self.text(&reply.text) + calls
            }
        };
        self.per_item + tokens
    }
}

/// What a server's requests count for against `max_result_bytes`.
pub fn needs_bytes(needs: &InputRequests) -> u64 {
    json!(needs).to_string().len() as u64
}

/// What a result counts for against `max_result_bytes`.
pub fn result_bytes(output: &ToolOutput) -> u64 {
    let parts = output.content.iter().map(|part| match part {
        Content::Text { text } => text.len(),
        Content::Image { data, .. } => data.len(),
    });
    let structured = output.unrepeated_structured().map(|value| value.to_string().len());
    parts.chain(structured).sum::<usize>() as u64
}
