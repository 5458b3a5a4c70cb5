use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Stop, ToolChoice};
use crate::conversation::{Message, Reply, ToolOutput, ToolSpec};

/// The configured MCP servers.
#[async_trait]
pub trait Tools: Send + Sync {
    /// Starts a server's program if need be, and waits for a bounded time until it is up or has
    /// failed. A package runner may first have to fetch it.
    async fn wait_for_start(&self, server: &str);

    /// One server's tools, connecting first if need be. Never waits on another server.
    async fn list(&self, server: &str) -> Result<Vec<ServerTool>, ToolFault>;

    /// Sends a call once, and never again by itself. The engine owns the deadline.
    async fn call(&self, call: ServerCall<'_>) -> Result<CallOutcome, ToolFault>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct ServerTool {
    /// The server's own name for it, without the `server__` prefix.
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    pub output_schema: Option<Value>,
    /// The server's own claims, which count only where the operator trusts them.
    pub read_only_hint: bool,
    pub idempotent_hint: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct ServerCall<'a> {
    pub server: &'a str,
    pub tool: &'a str,
    pub arguments: &'a Value,
    /// Set to go on with a call that came back with [`CallOutcome::InputRequests`].
    pub answers: Option<&'a Answers>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CallOutcome {
    /// The server answered. An error that it reported for the call is an output too.
    Done(ToolOutput),
    Needs(InputRequests),
}

/// What a server wants before it can finish a call.
///
/// Both protocol eras take this form: where an older server asks in mid-call, the client keeps
/// that call open and names it in `state`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputRequests {
    pub requests: BTreeMap<String, InputRequest>,
    /// The client's own, handed back unread in [`Answers`].
    pub state: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum InputRequest {
    /// One model call. Any tools are the server's own, and it runs them itself.
    Sample {
        system: String,
        messages: Vec<Message>,
        tools: Vec<ToolSpec>,
        tool_choice: ToolChoice,
        max_tokens: u32,
    },
    /// A question for a person, whose answer must fit `schema`.
    Question { message: String, schema: Value },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answers {
    /// One for each key of [`InputRequests::requests`].
    pub answers: BTreeMap<String, Answer>,
    pub state: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Sampled { reply: Reply, stop: Stop, model: String },
    Accepted(Value),
    Declined,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ToolFault {
    /// The call certainly never reached the tool.
    #[error("{0}")]
    NotSent(String),
    /// The same, because of a fault that should pass.
    #[error("{0}")]
    Away(String),
    /// The call may have reached the tool, and no answer came.
    #[error("{0}")]
    Lost(String),
    /// The same, because of a fault that should pass.
    #[error("{0}")]
    Dropped(String),
}
