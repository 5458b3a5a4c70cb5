use rota_core::conversation::{ToolOutput, ToolSpec};
use serde_json::Value;

use super::data;
use crate::{Access, BearerText, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] = &[declare::<TurnTools>(), declare::<CallTurnTool>()];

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

impl Operation for TurnTools {
    type Reply = TurnToolsReply;
    const INFO: Info = Info::read("TurnTools", Access::Open).needs_daemon();
}

impl Operation for CallTurnTool {
    type Reply = TurnToolReply;
    const INFO: Info = Info::write("CallTurnTool", Access::Open).without_receipt();
}
