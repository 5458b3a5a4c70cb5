//! Coding agents as providers: their kinds, and how their requests for leave are answered.

use std::path::PathBuf;
use std::time::Duration;

use rota_schedule::Period;
use serde::{Deserialize, Serialize};

use crate::builtin::Builtin;
use crate::plan::{Permission, Policy};
use crate::words;

/// The model that leaves the choice to the agent's own settings.
pub const AGENTS_CHOICE: &str = "default";

/// The MCP server through which an agent reaches its run. The user's own connection is `rota`.
pub const RUN_SERVER: &str = "rota_run";

/// Where that server finds the run's token.
pub const TOKEN_VARIABLE: &str = "ROTA_RUN_TOKEN";

/// An agent that waits for a person keeps its process and its place among the running.
pub const USUAL_APPROVAL_TIMEOUT: Period = Period::from_secs(10 * 60);
pub const MAX_APPROVAL_TIMEOUT: Period = Period::from_secs(60 * 60);

words! {
    pub enum AgentKind {
        Codex = "codex",
        ClaudeCode = "claude-code",
        Acp = "acp",
    }
}

impl AgentKind {
    /// Whether it takes input in mid-turn. Other input waits for the turn's end.
    pub fn steers(self) -> bool {
        self != Self::Acp
    }

    /// Whether input can be left for a conversation that a person has open.
    pub fn queues(self) -> bool {
        self == Self::Codex
    }

    /// Whether it says what a turn cost, so that a cap needs no price.
    pub fn reports_cost(self) -> bool {
        self == Self::ClaudeCode
    }
}

/// A conversation that a coding agent keeps, and that a thread stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentConversation {
    pub provider: String,
    pub id: String,
    /// Where it works.
    pub dir: PathBuf,
}

/// The tools that act in the workspace, for which a coding agent has its own.
pub const WORKSPACE_TOOLS: [Builtin; 4] =
    [Builtin::ReadFile, Builtin::ListFiles, Builtin::WriteFile, Builtin::RunCommand];

/// The answer to an agent that asks leave to use `tool`. `None` where a person must give it.
///
/// An agent asks only for what its mode does not allow, so below `full` a yes would be a right
/// that the plan lacks.
pub fn verdict(permission: Permission, tool: &str, approved: &[String]) -> Option<bool> {
    match permission {
        Permission::ReadOnly => Some(false),
        Permission::Ask | Permission::Auto => {
            approved.iter().any(|name| name == tool).then_some(true)
        }
        Permission::Full => Some(true),
    }
}

/// A plan that follows the default model may have been saved with a longer one.
pub fn approval_timeout(policy: &Policy) -> Duration {
    policy.approval_timeout.get().min(MAX_APPROVAL_TIMEOUT.get())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_person_or_full_permission_lifts_an_agents_own_limits() {
        let approved = ["Edit".to_owned()];
        for (permission, tool, expected) in [
            (Permission::ReadOnly, "Edit", Some(false)),
            (Permission::Ask, "Bash", None),
            (Permission::Ask, "Edit", Some(true)),
            (Permission::Auto, "Bash", None),
            (Permission::Full, "Bash", Some(true)),
        ] {
            assert_eq!(verdict(permission, tool, &approved), expected, "{permission} {tool}");
        }
    }
}
