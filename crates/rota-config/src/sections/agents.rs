//! The `[providers]` that are coding agents, or else the agents that are on `PATH`.

use std::collections::BTreeMap;
use std::sync::Arc;

use rota_api::Result;
use rota_core::ports::{AgentKind, CodingAgent};
use rota_core::settings::Provider;
use rota_exec::Program;
use rota_providers::coding::{Agent, AgentConfig};
use schemars::JsonSchema;
use serde::Deserialize;

use super::models::{self, ModelTable};
use super::{Reader, program};
use crate::file::{self, Arguments, Filled, Setting, TextMode, Variables};
use crate::host::{self, RUN_TOOLS};
use crate::unusable::Unusable;

/// A coding agent.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentTable {
    /// Its program; acp has no default.
    command: Option<Filled>,
    /// Its arguments.
    args: Arguments,
    /// Its variables; env:NAME and secret:NAME work.
    env: Variables,
    /// Its models; without any, rota asks the provider.
    models: BTreeMap<String, ModelTable>,
}

/// An agent that needs no configuration.
pub struct KnownAgent {
    pub name: &'static str,
    kind: AgentKind,
    pub program: &'static str,
    args: &'static [&'static str],
    /// Where it finds its login. The usual keys are left out: an agent that has one bills it in
    /// place of the user's subscription.
    variables: &'static [&'static str],
}

/// Without a key, the first that is found is the default.
pub const KNOWN_AGENTS: [KnownAgent; 3] = [
    KnownAgent {
        name: "codex",
        kind: AgentKind::Codex,
        program: "codex",
        args: &[],
        variables: &["CODEX_HOME"],
    },
    KnownAgent {
        name: "claude-code",
        kind: AgentKind::ClaudeCode,
        program: "claude",
        args: &[],
        variables: &["CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN"],
    },
    KnownAgent {
        name: "gemini",
        kind: AgentKind::Acp,
        program: "gemini",
        args: &["--acp"],
        variables: &["GEMINI_API_KEY", "GOOGLE_CLOUD_PROJECT"],
    },
];

pub fn read(reader: &mut Reader, at: &Setting, name: &str, kind: AgentKind) -> Result<()> {
    let table: AgentTable =
        file::decode(at, &["kind"], TextMode::Literal, &mut reader.credentials)?;
    // ACP is a protocol, so its kind names no program.
    let known = KNOWN_AGENTS.iter().find(|known| known.kind == kind && kind != AgentKind::Acp);
    let command = match (table.command, known) {
        (Some(command), _) => program::command(reader.host, at, command)?,
        (None, Some(known)) => known.program.to_owned(),
        (None, None) => return Err(at.fault("needs the key command")),
    };
    let args = program::arguments(reader, at, (&command, &table.env.0), table.args)?;
    let mut env = variables(reader, known);
    env.extend(table.env.0);
    let models = models::exclusive(at, table.models)?;
    let provider = Provider { kind: kind.to_string(), models, ..Provider::default() };
    add(reader, name, provider, AgentConfig { kind, command, args, env })
}

pub fn add_those_on_path(reader: &mut Reader) -> Result<()> {
    let host = reader.host;
    let mut found = KNOWN_AGENTS.iter().filter(|known| host.finds(known.program));
    found.try_for_each(|known| add_known(reader, known))
}

pub fn add_known(reader: &mut Reader, known: &KnownAgent) -> Result<()> {
    let config = AgentConfig {
        kind: known.kind,
        command: known.program.into(),
        args: known.args.iter().map(ToString::to_string).collect(),
        env: variables(reader, Some(known)),
    };
    let found_in = Some("PATH".into());
    let provider = Provider { kind: known.kind.to_string(), found_in, ..Provider::default() };
    add(reader, known.name, provider, config)
}

/// Those of `pass_env` and of the agent's own that are set.
pub(super) fn variables(
    reader: &mut Reader,
    known: Option<&KnownAgent>,
) -> BTreeMap<String, String> {
    let own = known.into_iter().flat_map(|known| known.variables).copied();
    let names = own.chain(reader.pass_env.iter().map(String::as_str));
    names.filter_map(|name| Some((name.into(), reader.credentials.if_set(name)?))).collect()
}

fn add(reader: &mut Reader, name: &str, provider: Provider, config: AgentConfig) -> Result<()> {
    let run_server = Program {
        command: host::running_program()?.display().to_string(),
        args: vec![RUN_TOOLS.into()],
        env: [("ROTA_HOME".into(), reader.host.home.dir().display().to_string())].into(),
        dir: None,
    };
    let missing = reader.missing_credential(&format!("provider {name}"), &["providers", name]);
    let agent: Arc<dyn CodingAgent> = match missing {
        Some(why) => Arc::new(Unusable(why)),
        None => Arc::new(Agent::new(config, reader.host.supervisor()?, run_server)),
    };
    reader.setup.settings.providers.insert(name.to_owned(), provider);
    reader.setup.agents.insert(name.to_owned(), agent);
    Ok(())
}
