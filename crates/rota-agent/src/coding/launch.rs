//! Starting an agent's program.

use std::collections::BTreeMap;
use std::path::Path;

use rota_core::coding::{AgentKind, TOKEN_VARIABLE};
use rota_core::ports::{AgentFault, AgentFaultKind, TurnConfig};
use rota_sandbox::{Program, Server, Supervisor};
use tokio::io::AsyncReadExt;

use super::wire::Wire;

const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// How to start an agent. Any part may hold a credential, so it is not `Debug`.
#[derive(Clone, PartialEq)]
pub struct AgentConfig {
    pub kind: AgentKind,
    pub command: String,
    /// These come before any that rota adds.
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

pub(super) struct Launcher {
    pub config: AgentConfig,
    pub supervisor: Supervisor,
    pub run_server: Program,
}

impl Launcher {
    /// The program's name, for messages.
    pub fn name(&self) -> &str {
        let command = &self.config.command;
        Path::new(command).file_name().and_then(|name| name.to_str()).unwrap_or(command)
    }

    /// Without an `opening` it starts in the root folder, where no project's settings apply.
    pub async fn start(
        &self,
        args: &[String],
        opening: Option<&TurnConfig>,
    ) -> Result<Wire, AgentFault> {
        Ok(Wire::new(self.name(), self.spawn(args, opening).await?))
    }

    /// Runs a subcommand to its end, and returns its output and the end of its errors.
    pub async fn output(&self, args: &[String]) -> Result<(String, String), AgentFault> {
        let Server { stdin, stdout, mut guard } = self.spawn(args, None).await?;
        drop(stdin);
        let mut output = Vec::new();
        // Its callers judge what was read, and a broken pipe leaves them too little.
        let _ = stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await;
        guard.stop().await;
        Ok((String::from_utf8_lossy(&output).into_owned(), guard.stderr_tail()))
    }

    /// The run's MCP server, with `token` in its environment.
    pub fn run_server(&self, token: &str) -> Program {
        let mut server = self.run_server.clone();
        server.env.insert(TOKEN_VARIABLE.into(), token.into());
        server
    }

    async fn spawn(
        &self,
        args: &[String],
        opening: Option<&TurnConfig>,
    ) -> Result<Server, AgentFault> {
        let config = &self.config;
        // With the server's variables, a `rota` that the agent runs finds this daemon too.
        let mut env = self.run_server.env.clone();
        env.extend(config.env.clone());
        env.extend(opening.into_iter().flat_map(|opening| opening.env.clone()));
        let program = Program {
            command: config.command.clone(),
            args: config.args.iter().chain(args).cloned().collect(),
            env,
            dir: Some(opening.map_or("/".into(), |opening| opening.dir.clone())),
        };
        let started = self.supervisor.spawn_server(&program).await;
        started.map_err(|fault| AgentFault::new(AgentFaultKind::Missing, fault.0))
    }
}

pub(super) fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}
