//! Any agent that speaks the Agent Client Protocol, such as Gemini CLI.

mod protocol;
mod setting;

use rota_core::plan::Permission;
use rota_core::ports::{AGENTS_CHOICE, AgentFault, AgentFaultKind, ModelInfo, Turn, TurnConfig};
use rota_core::run::coding::RUN_SERVER;
use serde_json::{Value, json};

use self::protocol::Acp;
use self::setting::{Category, Setting};
use super::launch::Launcher;
use super::process::AgentProcess;
use super::{Models, fault, turn};
use crate::json::text;

const AUTH_REQUIRED: i64 = -32000;

/// ACP leaves the meaning of modes to each agent. In these, agents ask before they change anything.
/// Even `auto` uses one, because an editing mode would also write the files that rota protects.
const ASKING_MODES: [&str; 4] = ["default", "ask", "manual", "read-only"];

/// Returns the agent's capabilities.
async fn initialize(agent: &mut AgentProcess) -> Result<Value, AgentFault> {
    let client = json!({"name": "rota", "version": env!("CARGO_PKG_VERSION")});
    let params = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client});
    Ok(agent.call("initialize", params, read_error).await?["agentCapabilities"].clone())
}

pub(super) async fn list_models(launcher: &Launcher) -> Result<Models, AgentFault> {
    let mut agent = launcher.start(&[], None).await?;
    initialize(&mut agent).await?;
    let session =
        agent.call("session/new", json!({"cwd": "/", "mcpServers": []}), read_error).await?;
    let efforts = Setting::of(&session, Category::Effort).map(|effort| effort.choices);
    let info = ModelInfo {
        efforts: Some(efforts.unwrap_or_default()),
        service_tiers: Some(Vec::new()),
        ..ModelInfo::default()
    };
    let named = Setting::of(&session, Category::Model).into_iter().flat_map(|model| model.choices);
    Ok(named.chain([AGENTS_CHOICE.into()]).map(|name| (name, info.clone())).collect())
}

pub(super) async fn open(
    launcher: &Launcher,
    mut turn_config: TurnConfig,
) -> Result<Box<dyn Turn>, AgentFault> {
    // The agent may be an adapter around Claude Code, and ACP does not tell of background work.
    turn_config.env.insert(super::claude::NO_BACKGROUND_TASKS.into(), "1".into());
    let mut agent = launcher.start(&[], Some(&turn_config)).await?;
    let capabilities = initialize(&mut agent).await?;
    let server = launcher.run_server(&turn_config.token);
    let env: Vec<_> =
        server.env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    let server =
        json!({"name": RUN_SERVER, "command": server.command, "args": server.args, "env": env});
    let mut params = json!({"cwd": turn_config.dir.to_string_lossy(), "mcpServers": [server]});
    let method = match &turn_config.resume {
        None => "session/new",
        Some(_) if capabilities["sessionCapabilities"]["resume"].is_object() => "session/resume",
        Some(_) if capabilities["loadSession"] == true => "session/load",
        Some(_) => {
            return Err(unsupported(
                &agent,
                "cannot continue a conversation; use target_kind new_topic",
            ));
        }
    };
    if let Some(id) = &turn_config.resume {
        params["sessionId"] = json!(id);
    }
    let session = agent.call(method, params, read_error).await?;
    let Some(id) = turn_config.resume.as_deref().or(session["sessionId"].as_str()) else {
        return Err(agent.fault(AgentFaultKind::Failed, "a session without an id"));
    };
    let model = configure(&mut agent, id, session.clone(), &turn_config).await?;
    Ok(turn::start(agent, Acp::new(id, turn_config.resume.is_none()), id, model.as_deref()))
}

/// Sets the mode, model and effort, and returns the model in effect.
async fn configure(
    agent: &mut AgentProcess,
    id: &str,
    mut session: Value,
    turn_config: &TurnConfig,
) -> Result<Option<String>, AgentFault> {
    // At `full` every request gets a yes, so any mode will do.
    if turn_config.permission < Permission::Full {
        let found = Setting::of(&session, Category::Mode).and_then(|setting| {
            let mode = ASKING_MODES.iter().find(|mode| setting.offers(mode))?;
            Some((setting, mode))
        });
        let Some((setting, mode)) = found else {
            let why = "has no mode in which it is known to ask before it acts, so it needs permission full";
            return Err(unsupported(agent, why));
        };
        setting.choose(agent, id, mode).await?;
    }
    let mut model = Setting::of(&session, Category::Model).and_then(|setting| setting.current);
    if turn_config.model.model != AGENTS_CHOICE {
        let Some(setting) = Setting::of(&session, Category::Model) else {
            return Err(unsupported(agent, "has no choice of model; use the model default"));
        };
        let changed = setting.choose(agent, id, &turn_config.model.model).await?;
        // Each model has efforts of its own.
        if changed["configOptions"].is_array() {
            session = changed;
        }
        model = Some(turn_config.model.model.clone());
    }
    if let Some(effort) = &turn_config.model.effort {
        let Some(setting) = Setting::of(&session, Category::Effort).filter(|s| s.offers(effort))
        else {
            return Err(unsupported(agent, "does not take the plan's effort; clear it"));
        };
        setting.choose(agent, id, effort).await?;
    }
    Ok(model)
}

fn unsupported(agent: &AgentProcess, why: &str) -> AgentFault {
    AgentFault::new(AgentFaultKind::Unsupported, format!("{} {why}.", agent.program))
}

/// Gemini CLI passes its model API's status on as the code.
fn read_error(program: &str, error: &Value) -> AgentFault {
    let kind = match error["code"].as_i64() {
        Some(AUTH_REQUIRED) => AgentFaultKind::Auth,
        code => fault::of_status(code),
    };
    let said = format!("{} {}", text(&error["message"]), text(&error["data"]["details"]));
    fault::reported(program, kind, &said)
}
