//! Any agent that speaks the Agent Client Protocol, such as Gemini CLI.

mod dialect;
mod setting;

use rota_core::coding::{AGENTS_CHOICE, RUN_SERVER};
use rota_core::plan::Permission;
use rota_core::ports::{AgentFault, AgentFaultKind, Turn, TurnConfig};
use rota_core::settings::ModelInfo;
use serde_json::{Value, json};

use self::dialect::Acp;
use self::setting::{Category, Setting};
use super::launch::Launcher;
use super::wire::{Wire, text};
use super::{Models, fault, turn};

const AUTH_REQUIRED: i64 = -32000;

/// ACP leaves the meaning of modes to each agent. In these, agents ask before they change anything.
/// Even `auto` uses one, because an editing mode would also write the files that rota protects.
const ASKING_MODES: [&str; 4] = ["default", "ask", "manual", "read-only"];

/// Returns the agent's capabilities.
async fn initialize(wire: &mut Wire) -> Result<Value, AgentFault> {
    let client = json!({"name": "rota", "version": env!("CARGO_PKG_VERSION")});
    let params = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client});
    Ok(wire.call("initialize", params, explain).await?["agentCapabilities"].clone())
}

pub(super) async fn list_models(launcher: &Launcher) -> Result<Models, AgentFault> {
    let mut wire = launcher.start(&[], None).await?;
    initialize(&mut wire).await?;
    let session = wire.call("session/new", json!({"cwd": "/", "mcpServers": []}), explain).await?;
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
    mut opening: TurnConfig,
) -> Result<Box<dyn Turn>, AgentFault> {
    // The agent may be an adapter around Claude Code, and ACP does not tell of background work.
    opening.env.insert(super::claude::NO_BACKGROUND_TASKS.into(), "1".into());
    let mut wire = launcher.start(&[], Some(&opening)).await?;
    let can = initialize(&mut wire).await?;
    let server = launcher.run_server(&opening.token);
    let env: Vec<_> =
        server.env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    let server =
        json!({"name": RUN_SERVER, "command": server.command, "args": server.args, "env": env});
    let mut params = json!({"cwd": opening.dir.to_string_lossy(), "mcpServers": [server]});
    let method = match &opening.resume {
        None => "session/new",
        Some(_) if can["sessionCapabilities"]["resume"].is_object() => "session/resume",
        Some(_) if can["loadSession"] == true => "session/load",
        Some(_) => {
            return Err(unsupported(
                &wire,
                "cannot continue a conversation; use target_kind new_topic",
            ));
        }
    };
    if let Some(id) = &opening.resume {
        params["sessionId"] = json!(id);
    }
    let session = wire.call(method, params, explain).await?;
    let Some(id) = opening.resume.as_deref().or(session["sessionId"].as_str()) else {
        return Err(wire.fault(AgentFaultKind::Failed, "a session without an id"));
    };
    let model = configure(&mut wire, id, session.clone(), &opening).await?;
    Ok(turn::live(wire, Acp::new(id, opening.resume.is_none()), id, model.as_deref()))
}

/// Sets the mode, model and effort, and returns the model in effect.
async fn configure(
    wire: &mut Wire,
    id: &str,
    mut session: Value,
    opening: &TurnConfig,
) -> Result<Option<String>, AgentFault> {
    // At `full` every request gets a yes, so any mode will do.
    if opening.permission < Permission::Full {
        let found = Setting::of(&session, Category::Mode).and_then(|setting| {
            let mode = ASKING_MODES.iter().find(|mode| setting.offers(mode))?;
            Some((setting, mode))
        });
        let Some((setting, mode)) = found else {
            let why = "has no mode in which it is known to ask before it acts, so it needs permission full";
            return Err(unsupported(wire, why));
        };
        setting.choose(wire, id, mode).await?;
    }
    let mut model = Setting::of(&session, Category::Model).and_then(|setting| setting.current);
    if opening.model.model != AGENTS_CHOICE {
        let Some(setting) = Setting::of(&session, Category::Model) else {
            return Err(unsupported(wire, "has no choice of model; use the model default"));
        };
        let changed = setting.choose(wire, id, &opening.model.model).await?;
        // Each model has efforts of its own.
        if changed["configOptions"].is_array() {
            session = changed;
        }
        model = Some(opening.model.model.clone());
    }
    if let Some(effort) = &opening.model.effort {
        let Some(setting) = Setting::of(&session, Category::Effort).filter(|s| s.offers(effort))
        else {
            return Err(unsupported(wire, "does not take the plan's effort; clear it"));
        };
        setting.choose(wire, id, effort).await?;
    }
    Ok(model)
}

fn unsupported(wire: &Wire, why: &str) -> AgentFault {
    AgentFault::new(AgentFaultKind::Unsupported, format!("{} {why}.", wire.program))
}

/// Gemini CLI passes its model API's status on as the code.
fn explain(program: &str, error: &Value) -> AgentFault {
    let kind = match error["code"].as_i64() {
        Some(AUTH_REQUIRED) => AgentFaultKind::Auth,
        code => fault::of_status(code),
    };
    let said = format!("{} {}", text(&error["message"]), text(&error["data"]["details"]));
    fault::reported(program, kind, &said)
}
