//! Codex, through `codex app-server`.

mod dialect;
mod item;
mod profile;

use rota_core::coding::{AGENTS_CHOICE, MAX_APPROVAL_TIMEOUT, RUN_SERVER};
use rota_core::plan::Permission;
use rota_core::ports::{AgentFault, AgentFaultKind, Turn, TurnConfig};
use rota_core::settings::ModelInfo;
use serde_json::{Value, json};

use self::dialect::Codex;
use super::launch::{Launcher, words};
use super::wire::{Wire, items, text};
use super::{Models, fault, turn};

const SERVE: [&str; 1] = ["app-server"];

async fn initialize(mut wire: Wire) -> Result<Wire, AgentFault> {
    let client = json!({
        "clientInfo": {"name": "rota", "version": env!("CARGO_PKG_VERSION")},
        // A thread's permission profile is chosen and reported only in this part of the protocol.
        "capabilities": {"experimentalApi": true},
    });
    wire.call("initialize", client, explain).await?;
    wire.outbox.notify("initialized", json!({}));
    Ok(wire)
}

pub(super) async fn list_models(launcher: &Launcher) -> Result<Models, AgentFault> {
    let mut wire = initialize(launcher.start(&words(SERVE), None).await?).await?;
    let list = wire.call("model/list", json!({"limit": 500}), explain).await?;
    let settings = wire.call("config/read", json!({}), explain).await?;
    let (mut found, mut usual) = (Models::new(), ModelInfo::default());
    for model in items(&list["data"]) {
        let all = |list: &str, key: &str| {
            Some(items(&model[list]).iter().map(|option| text(&option[key]).into()).collect())
        };
        let info = ModelInfo {
            efforts: all("supportedReasoningEfforts", "reasoningEffort"),
            service_tiers: all("serviceTiers", "id"),
            ..ModelInfo::default()
        };
        if model["isDefault"] == true {
            usual = info.clone();
        }
        found.insert(text(&model["model"]).into(), info);
    }
    // The user's own choice may be another provider's model, which Codex does not list.
    if let Some(chosen) = settings["config"]["model"].as_str() {
        usual = found.entry(chosen.into()).or_default().clone();
    }
    found.insert(AGENTS_CHOICE.into(), usual);
    Ok(found)
}

pub(super) async fn open(
    launcher: &Launcher,
    opening: TurnConfig,
) -> Result<Box<dyn Turn>, AgentFault> {
    let (wire, protected) = if opening.writes_unasked && opening.permission < Permission::Full {
        launcher.start_writing(&words(SERVE), &opening).await?
    } else {
        (launcher.start(&words(SERVE), Some(&opening)).await?, Vec::new())
    };
    let mut wire = initialize(wire).await?;
    let login = wire.call("account/read", json!({}), explain).await?;
    if login["requiresOpenaiAuth"] == true && login["account"].is_null() {
        return Err(wire.fault(AgentFaultKind::Auth, "no account"));
    }

    let dir = opening.dir.to_string_lossy();
    let users = wire.call("config/read", json!({"cwd": dir}), explain).await?;
    let mut config = overrides(launcher, &opening);
    let permissions = match opening.permission {
        Permission::Full => profile::UNCONFINED,
        _ => {
            config[format!("permissions.{}", profile::NAME)] =
                profile::of(&opening, &users["config"], &protected);
            profile::NAME
        }
    };
    let model = Some(&opening.model.model).filter(|model| *model != AGENTS_CHOICE);
    let mut settings = json!({
        "cwd": dir,
        "model": model,
        "approvalPolicy": if opening.permission == Permission::ReadOnly { "never" } else { "on-request" },
        // The user's settings may hand approvals to a model.
        "approvalsReviewer": "user",
        "permissions": permissions,
        "config": config,
    });
    let opened = match &opening.resume {
        Some(id) => {
            (settings["threadId"], settings["excludeTurns"]) = (json!(id), json!(true));
            wire.call("thread/resume", settings, explain).await?
        }
        None => wire.call("thread/start", settings, explain).await?,
    };
    let Some(thread) = opened["thread"]["id"].as_str() else {
        return Err(wire.fault(AgentFaultKind::Failed, "a thread without an id"));
    };
    if opened["activePermissionProfile"]["id"] != permissions {
        let message =
            format!("{} did not take the run's permission profile; update it.", wire.program);
        return Err(AgentFault::new(AgentFaultKind::Unsupported, message));
    }
    // A resumed thread has forgotten its model and effort, so every turn names them.
    let each_turn = json!({
        "threadId": thread,
        "model": model,
        "effort": opening.model.effort,
        "serviceTierForTurn": opening.model.service_tier,
    });
    let users_settings = profile::users_own(&users["config"], &dir);
    let dialect = Codex::new(each_turn, users_settings, dir.into_owned());
    Ok(turn::live(wire, dialect, thread, opened["model"].as_str()))
}

fn overrides(launcher: &Launcher, opening: &TurnConfig) -> Value {
    let server = launcher.run_server(&opening.token);
    let mut config = json!({format!("mcp_servers.{RUN_SERVER}"): {
        "command": server.command,
        "args": server.args,
        "env": server.env,
        "required": true,
        // rota itself asks a person where the plan calls for it, and the call waits meanwhile.
        "default_tools_approval_mode": "approve",
        "tool_timeout_sec": MAX_APPROVAL_TIMEOUT.get().as_secs() + 60,
    }});
    if !opening.network {
        config["web_search"] = json!("disabled");
    }
    config
}

/// Leaves a message that the process which holds the thread takes as its next turn.
pub(super) async fn queue(launcher: &Launcher, thread: &str, text: &str) -> Result<(), AgentFault> {
    let args = words(["queue", &format!("--thread={thread}"), &format!("--message={text}")]);
    let (output, errors) = launcher.output(&args).await?;
    if output.contains("Queued message") {
        return Ok(());
    }
    Err(fault::reported(launcher.name(), AgentFaultKind::Failed, &errors))
}

/// Reads a request's error or a turn's.
fn explain(program: &str, error: &Value) -> AgentFault {
    let (said, info) = (text(&error["message"]), &error["codexErrorInfo"]);
    let kind = match info.as_str() {
        Some("unauthorized") => AgentFaultKind::Auth,
        Some("rateLimitExceeded" | "serverOverloaded" | "internalServerError") => {
            AgentFaultKind::Outage
        }
        Some(name) if name.ends_with("LimitExceeded") => AgentFaultKind::Quota,
        _ if said.contains("active writer") => AgentFaultKind::Held,
        _ => {
            let detail = info.as_object().and_then(|info| info.values().next());
            match detail.and_then(|detail| detail.get("httpStatusCode")) {
                // The faults of a connection have this field, and it is null if no answer came.
                Some(Value::Null) => AgentFaultKind::Outage,
                status => fault::of_status(status.and_then(Value::as_i64)),
            }
        }
    };
    fault::reported(program, kind, said)
}
