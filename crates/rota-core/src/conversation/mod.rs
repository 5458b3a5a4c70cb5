//! What passes between rota, a model and its tools, in no provider's dialect.
//!
//! These types are stored in the journal: a change to their JSON needs a migration.

pub mod builtin;
pub mod edit;
mod input_schema;
pub mod markup;

pub use input_schema::InputSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    User {
        content: Vec<Content>,
    },
    Assistant(Reply),
    /// One follows a reply for each of its calls, in their order.
    Tool {
        call_id: String,
        output: ToolOutput,
    },
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { content: vec![Content::text(text)] }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Content {
    Text {
        text: String,
    },
    /// `data` is base64.
    Image {
        media_type: String,
        data: String,
    },
}

impl Content {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text { text } => Some(text),
            Self::Image { .. } => None,
        }
    }
}

/// One answer from a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<Native>,
}

/// A provider's own form of a reply, such as signed reasoning, which must go back to it unchanged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Native {
    /// The provider and model that wrote it. Any other is sent `text` and `calls` instead.
    pub origin: String,
    pub blocks: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    /// Never empty, and unique within its reply.
    pub id: String,
    /// `server__tool`, or the model's own word if it named no tool on offer.
    pub tool: String,
    /// An object; or the model's text as a string, where that was not JSON.
    pub arguments: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolOutput {
    pub content: Vec<Content>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub structured: Option<Value>,
    /// The tool's own verdict. The model sees it and the run goes on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}

impl ToolOutput {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Content::text(text)], ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }

    /// The structured form, unless the text repeats it. Some servers send only a summary as text.
    pub fn unrepeated_structured(&self) -> Option<&Value> {
        let structured = self.structured.as_ref()?;
        let texts: Vec<&str> = self.content.iter().filter_map(Content::as_text).collect();
        let parse = |text: &&str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(*text));
        let parsed: Vec<Value> = texts.iter().map(parse).collect();
        // The Python SDK puts what is no object under one key, and gives each item of a list a text.
        let fields = structured.as_object().filter(|fields| fields.len() == 1 && !texts.is_empty());
        let is_repeated = fields.and_then(|fields| fields.values().next()).is_some_and(|value| {
            parsed.contains(value)
                || texts.iter().any(|text| value == text)
                || value.as_array() == Some(&parsed)
        });
        (!is_repeated && !parsed.contains(structured)).then_some(structured)
    }

    /// The output as text alone: its text parts, and its structured form if that says more.
    pub fn to_text(&self) -> String {
        let parts = self.content.iter().map(|part| match part {
            Content::Text { text } => text.clone(),
            Content::Image { media_type, .. } => format!("[{media_type}]"),
        });
        let structured = self.unrepeated_structured().map(Value::to_string);
        parts.chain(structured).collect::<Vec<_>>().join("\n")
    }
}

/// A tool as a model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    /// `server__tool`, of any length and in any script.
    pub name: String,
    pub description: String,
    pub input_schema: InputSchema,
}
