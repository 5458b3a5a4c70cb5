use rota_core::conversation::{ToolOutput, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Access, BearerText, operations};

operations! {
    /// The tools that rota gives the coding agent whose turn `token` was made for.
    TurnTools -> TurnToolsReply: read(Access::Open).needs_daemon() {
        token: BearerText,
    }

    /// The answer may have to wait for a person's approval.
    CallTurnTool -> TurnToolReply: write(Access::Open).without_receipt() {
        token: BearerText,
        tool: String,
        arguments: Value,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnToolsReply {
    pub tools: Vec<ToolSpec>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnToolReply {
    pub output: ToolOutput,
}
