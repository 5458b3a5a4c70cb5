use crate::conversation::{Content, Message, ToolOutput, ToolSpec};
use crate::text::{head, tail};

/// Fewer than text usually has, so that estimates err on the high side.
const BYTES_PER_TOKEN: u64 = 3;
const TOKENS_PER_MESSAGE: u64 = 8;
const TOKENS_PER_IMAGE: u64 = 2000;

/// A thread's messages, and about how many tokens they are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transcript {
    messages: Vec<Message>,
    tokens: u64,
}

impl Transcript {
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    pub fn push(&mut self, message: Message) {
        self.tokens += message_tokens(&message);
        self.messages.push(message);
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
        let room = usize::try_from(max_tokens * BYTES_PER_TOKEN).unwrap_or(usize::MAX);
        if text.len() <= room {
            return text;
        }
        format!("{}\n[…]\n{}", head(&text, room / 4), tail(&text, room / 4 * 3))
    }
}

pub fn text_tokens(text: &str) -> u64 {
    (text.len() as u64).div_ceil(BYTES_PER_TOKEN)
}

pub fn tool_tokens(tools: &[ToolSpec]) -> u64 {
    let tokens = |tool: &ToolSpec| {
        text_tokens(&tool.name)
            + text_tokens(&tool.description)
            + text_tokens(&tool.input_schema.to_string())
    };
    tools.iter().map(|tool| TOKENS_PER_MESSAGE + tokens(tool)).sum()
}

pub fn message_tokens(message: &Message) -> u64 {
    let parts = |content: &[Content]| -> u64 {
        let part = |part: &Content| match part {
            Content::Text { text } => text_tokens(text),
            Content::Image { .. } => TOKENS_PER_IMAGE,
        };
        content.iter().map(part).sum()
    };
    TOKENS_PER_MESSAGE
        + match message {
            Message::User { content } => parts(content),
            Message::Tool { output, .. } if output.content.is_empty() => {
                text_tokens(&output.to_text())
            }
            Message::Tool { output, .. } => parts(&output.content),
            Message::Assistant(reply) => {
                let calls =
                    reply.calls.iter().map(|c| text_tokens(&format!("{}{}", c.tool, c.arguments)));
                let native =
                    reply.native.as_ref().map_or(0, |n| text_tokens(&n.blocks.to_string()));
                native.max(text_tokens(&reply.text) + calls.sum::<u64>())
            }
        }
}
