use rota_core::conversation::{ToolOutput, ToolSpec};
use serde_json::Value;

use super::data;
use crate::BearerText;

data! {
    /// The tools that rota gives the coding agent whose turn `token` was made for.
    pub struct TurnTools {
        token: BearerText,
    }

    /// The answer may have to wait for a person's approval.
    pub struct CallTurnTool {
        token: BearerText,
        tool: String,
        arguments: Value,
    }

    pub struct TurnToolsReply {
        tools: Vec<ToolSpec>,
    }

    pub struct TurnToolReply {
        output: ToolOutput,
    }
}
