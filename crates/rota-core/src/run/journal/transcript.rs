use crate::base::text::{head, tail};
use crate::conversation::{Content, Message, ToolOutput, ToolSpec};
use crate::plan::ModelChoice;

/// A way to count tokens without the provider's tokeniser.
#[derive(Clone, Copy, Debug)]
pub struct Measure {
    bytes_per_token: u64,
    /// For the markup around a message, a call or a tool.
    per_item: u64,
    per_image: u64,
}

/// More than most text has. It decides what fits in a model's context.
pub const ESTIMATE: Measure = Measure { bytes_per_token: 3, per_item: 8, per_image: 2000 };

/// More than any text has, since no token is shorter than a byte. Money is reserved by it. The
/// dearest image is gpt-4o-mini's largest, at 48,169 tokens.
pub const UPPER_BOUND: Measure = Measure { bytes_per_token: 1, per_item: 32, per_image: 50_000 };

/// A thread's messages, and about how many tokens they are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transcript {
    messages: Vec<Message>,
    tokens: u64,
    most_tokens: u64,
    counted: Option<Counted>,
}

/// A provider's own count of a request.
#[derive(Clone, Debug, PartialEq)]
struct Counted {
    model: ModelChoice,
    input: u64,
    /// `most_tokens` at the time.
    covers: u64,
}

impl Transcript {
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    pub fn push(&mut self, message: Message) {
        self.tokens += ESTIMATE.message(&message);
        self.most_tokens += UPPER_BOUND.message(&message);
        self.messages.push(message);
    }

    /// Notes that `model` counted `input` tokens in a request with all the messages so far.
    pub(super) fn note_count(&mut self, model: &ModelChoice, input: u64) {
        self.counted = Some(Counted { model: model.clone(), input, covers: self.most_tokens });
    }

    /// The most that `model` can count in a request with these messages. `preamble` bounds its
    /// system prompt and tools, which `is_preamble_counted` if the last request had the same.
    pub fn most_tokens(
        &self,
        model: &ModelChoice,
        preamble: u64,
        is_preamble_counted: bool,
    ) -> u64 {
        let uncounted = self.most_tokens + preamble;
        let counted = self.counted.as_ref().filter(|counted| counted.model == *model);
        counted.map_or(uncounted, |Counted { input, covers, .. }| {
            let new = self.most_tokens - covers + if is_preamble_counted { 0 } else { preamble };
            input.saturating_add(new)
        })
    }

    /// All of it as plain text, less its middle if it is over `max_tokens`.
    pub fn to_text(&self, max_tokens: u64) -> String {
        let lines = self.messages.iter().map(|message| match message {
            Message::User { content } => {
                let said = ToolOutput { content: content.clone(), ..ToolOutput::default() };
                format!("User: {}", said.to_text())
            }
            Message::Assistant(reply) => {
                let calls =
                    reply.calls.iter().map(|c| format!("\nCalled {} {}", c.tool, c.arguments));
                format!("Assistant: {}{}", reply.text, calls.collect::<String>())
            }
            Message::Tool { output, .. } => format!("Result: {}", output.to_text()),
        });
        let text = lines.collect::<Vec<_>>().join("\n\n");
        let room = usize::try_from(max_tokens * ESTIMATE.bytes_per_token).unwrap_or(usize::MAX);
        if text.len() <= room {
            return text;
        }
        format!("{}\n[…]\n{}", head(&text, room / 4), tail(&text, room / 4 * 3))
    }
}

impl Measure {
    pub fn text(self, text: &str) -> u64 {
        (text.len() as u64).div_ceil(self.bytes_per_token)
    }

    pub fn tools(self, tools: &[ToolSpec]) -> u64 {
        let tokens = |tool: &ToolSpec| {
            self.text(&tool.name)
                + self.text(&tool.description)
                + self.text(&tool.input_schema.to_string())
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
        self.per_item
            + match message {
                Message::User { content } => parts(content),
                Message::Tool { output, .. } if output.content.is_empty() => {
                    self.text(&output.to_text())
                }
                Message::Tool { output, .. } => parts(&output.content),
                Message::Assistant(reply) => {
                    let calls = reply.calls.iter().map(|call| {
                        self.per_item + self.text(&format!("{}{}", call.tool, call.arguments))
                    });
                    let native =
                        reply.native.as_ref().map_or(0, |it| self.text(&it.blocks.to_string()));
                    native + self.text(&reply.text) + calls.sum::<u64>()
                }
            }
    }
}
