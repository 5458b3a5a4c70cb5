use rota_core::conversation::{ToolOutput, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Access, BearerText, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] = &[declare::<TurnTools>(), declare::<CallTurnTool>()];

/// The tools that rota gives the coding agent whose turn `token` was made for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnTools {
    pub token: BearerText,
}

impl Operation for TurnTools {
    type Reply = TurnToolsReply;
    const INFO: Info = Info::read("TurnTools", Access::Open).needs_daemon();
}

/// The answer may have to wait for a person's approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallTurnTool {
    pub token: BearerText,
    pub tool: String,
    pub arguments: Value,
}

impl Operation for CallTurnTool {
    type Reply = TurnToolReply;
    const INFO: Info = Info::write("CallTurnTool", Access::Open).without_receipt();
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnToolsReply {
    pub tools: Vec<ToolSpec>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnToolReply {
    pub output: ToolOutput,
}
