//! Coding agents as providers: Codex, Claude Code and any agent that speaks ACP.
//!
//! Each speaks JSON lines on its standard streams. A driver opens a conversation with plain
//! requests, and then hands the [`process::AgentProcess`] to a [`turn::Protocol`], which does no I/O.

mod acp;
mod claude;
mod codex;
mod credentials;
mod fault;
mod launch;
mod process;
mod turn;

use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
pub use launch::AgentConfig;
use rota_core::ports::{
    AgentFault, AgentFaultKind, AgentKind, CodingAgent, ModelInfo, Turn, TurnConfig,
};
use rota_exec::{Program, Supervisor};

use self::launch::Launcher;

type Models = BTreeMap<String, ModelInfo>;

/// One configured or discovered agent. Making it runs nothing.
pub struct Agent {
    kind: AgentKind,
    launcher: Launcher,
}

impl Agent {
    /// `run_server` serves a run's tools over MCP, given the run's token in its environment.
    pub fn new(config: AgentConfig, supervisor: Supervisor, run_server: Program) -> Self {
        Self { kind: config.kind, launcher: Launcher { config, supervisor, run_server } }
    }
}

#[async_trait]
impl CodingAgent for Agent {
    async fn list_models(&self) -> Result<Models, AgentFault> {
        match self.kind {
            AgentKind::Codex => codex::list_models(&self.launcher).await,
            AgentKind::ClaudeCode => claude::list_models(&self.launcher).await,
            AgentKind::Acp => acp::list_models(&self.launcher).await,
        }
    }

    async fn open(&self, turn_config: TurnConfig) -> Result<Box<dyn Turn>, AgentFault> {
        let launcher = self.launcher.for_turn(&turn_config).await?;
        match self.kind {
            AgentKind::Codex => codex::open(&launcher, turn_config).await,
            AgentKind::ClaudeCode => claude::open(&launcher, turn_config).await,
            AgentKind::Acp => acp::open(&launcher, turn_config).await,
        }
    }

    async fn hand_over(&self, conversation: &str, text: &str) -> Result<(), AgentFault> {
        match self.kind {
            AgentKind::Codex => codex::queue(&self.launcher, conversation, text).await,
            AgentKind::ClaudeCode | AgentKind::Acp => {
                let message = format!("{} takes no input from outside.", self.launcher.name());
                Err(AgentFault::new(AgentFaultKind::Unsupported, message))
            }
        }
    }

    fn open_command(&self, conversation: &str, dir: &Path) -> Option<String> {
        let name = self.launcher.name();
        let resume = match self.kind {
            AgentKind::Codex => "resume",
            AgentKind::ClaudeCode => "--resume",
            // ACP says nothing of an agent's command line.
            AgentKind::Acp => (name == "gemini").then_some("--resume")?,
        };
        let [dir, program, id] =
            [dir.to_str()?, &self.launcher.config.command, conversation].map(quoted);
        Some(format!("cd {dir} && {program} {resume} {id}"))
    }
}

/// One word of a shell command.
pub fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-@:+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
