//! The `[providers]` that are coding agents, or else the agents that are on `PATH`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use rota_agent::coding::{Agent, AgentConfig};
use rota_api::Result;
use rota_core::coding::AgentKind;
use rota_core::ports::{AgentFault, AgentFaultKind, CodingAgent, Turn, TurnConfig};
use rota_core::settings::{ModelInfo, Provider};
use rota_sandbox::Program;

use super::Reader;
use super::providers::models;
use super::setting::Setting;
use crate::daemon::supervisor;
use crate::host;
use crate::within::RUN_TOOLS;

/// An agent that needs no configuration.
pub(super) struct Known {
    pub name: &'static str,
    kind: AgentKind,
    program: &'static str,
    args: &'static [&'static str],
    /// Where it finds its login. The usual keys are left out: an agent that has one bills it in
    /// place of the user's subscription.
    variables: &'static [&'static str],
}

/// Without a key, the first that is found is the default.
pub(super) const KNOWN: [Known; 3] = [
    Known {
        name: "codex",
        kind: AgentKind::Codex,
        program: "codex",
        args: &[],
        variables: &["CODEX_HOME"],
    },
    Known {
        name: "claude-code",
        kind: AgentKind::ClaudeCode,
        program: "claude",
        args: &[],
        variables: &["CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN"],
    },
    Known {
        name: "gemini",
        kind: AgentKind::Acp,
        program: "gemini",
        args: &["--acp"],
        variables: &["GEMINI_API_KEY", "GOOGLE_CLOUD_PROJECT"],
    },
];

impl Reader<'_> {
    pub(super) fn agent(&mut self, name: &str, kind: AgentKind, table: &Setting) -> Result<()> {
        table.only(&["kind", "command", "args", "env", "models"])?;
        // ACP is a protocol, so its kind names no program.
        let usual = KNOWN.iter().find(|known| known.kind == kind && kind != AgentKind::Acp);
        let command = match (table.get("command"), usual) {
            (None, Some(usual)) => usual.program.to_owned(),
            _ => self.command(&table.require("command")?)?,
        };
        let own = table.read("env", |env| self.credentials.table(env))?.unwrap_or_default();
        let args = self.arguments(table, &own)?;
        let mut env = self.agents_variables(usual);
        env.extend(own);
        let provider = Provider { kind: kind.to_string(), models: models(table)?, found_in: None };
        let config = AgentConfig { kind, command, args, env };
        self.add_agent(name, provider, config)
    }

    pub(super) fn agents_on_path(&mut self) -> Result<()> {
        let host = self.host;
        let mut found = KNOWN.iter().filter(|known| host.finds(known.program));
        found.try_for_each(|known| self.known_agent(known))
    }

    pub(super) fn known_agent(&mut self, known: &Known) -> Result<()> {
        let config = AgentConfig {
            kind: known.kind,
            command: known.program.into(),
            args: known.args.iter().map(ToString::to_string).collect(),
            env: self.agents_variables(Some(known)),
        };
        let found_in = Some("PATH".into());
        let provider = Provider { kind: known.kind.to_string(), found_in, ..Provider::default() };
        self.add_agent(known.name, provider, config)
    }

    /// Those of `pass_env`, such as a proxy, and of the agent's own that are set.
    fn agents_variables(&mut self, known: Option<&Known>) -> BTreeMap<String, String> {
        let own = known.into_iter().flat_map(|known| known.variables).map(ToString::to_string);
        let mut env = BTreeMap::new();
        for name in own.chain(self.passed.clone()) {
            env.extend(self.credentials.if_set(&name).map(|value| (name, value)));
        }
        env
    }

    fn add_agent(&mut self, name: &str, provider: Provider, config: AgentConfig) -> Result<()> {
        let run_server = Program {
            command: host::running_program()?.display().to_string(),
            args: vec![RUN_TOOLS.into()],
            env: [("ROTA_HOME".into(), self.host.home.dir().display().to_string())].into(),
            dir: None,
        };
        let agent: Arc<dyn CodingAgent> = match self.out_of_use(&format!("provider {name}")) {
            Some(why) => Arc::new(OutOfUse(AgentFault::new(AgentFaultKind::Auth, why))),
            None => Arc::new(Agent::new(config, supervisor(self.host)?, run_server)),
        };
        self.setup.settings.providers.insert(name.to_owned(), provider);
        self.setup.agents.insert(name.to_owned(), agent);
        Ok(())
    }
}

/// Stands in for an agent that lacks a credential, and says which.
struct OutOfUse(AgentFault);

#[async_trait]
impl CodingAgent for OutOfUse {
    async fn list_models(&self) -> Result<BTreeMap<String, ModelInfo>, AgentFault> {
        Err(self.0.clone())
    }

    async fn open(&self, _: TurnConfig) -> Result<Box<dyn Turn>, AgentFault> {
        Err(self.0.clone())
    }

    async fn hand_over(&self, _: &str, _: &str) -> Result<(), AgentFault> {
        Err(self.0.clone())
    }

    fn open_command(&self, _: &str, _: &Path) -> Option<String> {
        None
    }
}
