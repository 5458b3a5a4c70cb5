//! `rota doctor --live`. Each call is the run of a temporary plan, so it takes the path of every
//! other run: the daemon makes it, the budget must have room for it, and its cost is recorded.

use std::ops::ControlFlow;
use std::time::Duration;

use futures_util::future::join_all;
use rota_api::ops::{
    CancelRun, Check, CreatePlan, DeletePlan, EventsReply, Finding, Options, ProviderOption, RunNow,
};
use rota_api::{Error, Result};
use rota_config::Config;
use rota_core::base::Object;
use rota_core::display::{awaited, charged, count};
use rota_core::plan::ModelChoice;
use rota_core::run::journal::{AgentEvent, Event};
use rota_core::run::{RunDetail, Status};
use rota_core::settings::{DEFAULT_PROJECT, Settings};
use serde_json::json;

use crate::cli::{Session, follow};

const INSTRUCTIONS: &str =
    "This is a test. Call the tool rota__finish with the status nothing_new.";

/// Enough for a coding agent to start, or for a local model to load.
const TIMEOUT: Duration = Duration::from_secs(180);

pub async fn call_each_provider(session: &Session) -> Vec<Check> {
    let calls = async {
        let settings = Config::load(&session.host)?.setup.settings;
        session.client.ensure_daemon().await?;
        let providers = session.ask(Options { quick: true, ..Options::default() }).await?.providers;
        let check = async |provider: &ProviderOption| {
            let finding = call(session, &settings, provider).await.unwrap_or_else(refused);
            finding.about(&format!("call to {}", provider.name))
        };
        Ok(join_all(providers.iter().map(check)).await)
    };
    calls.await.unwrap_or_else(|error| vec![refused(error).about("calls")])
}

fn refused(error: Error) -> Finding {
    Finding::of_error(&error.message, "fix that, and run `rota doctor --live` again")
}

async fn call(
    session: &Session,
    settings: &Settings,
    provider: &ProviderOption,
) -> Result<Finding> {
    let is_agent = settings.agent_kind(&provider.name).is_some();
    let mut fields = Object::from_iter(
        [
            ("name", json!(format!("Live check of {}", provider.name))),
            ("instructions", json!(INSTRUCTIONS)),
            ("when", json!("every day")),
            ("enabled", json!(false)),
            ("project", json!(DEFAULT_PROJECT)),
            ("provider", json!(provider.name)),
            ("policy", json!({"deliver_on": "never"})),
        ]
        .map(|(name, value)| (name.to_owned(), value)),
    );
    if !is_agent {
        fields.insert("tools".into(), json!(["rota__finish", "!rota__remember"]));
        fields["policy"]["max_rounds"] = 1.into();
        fields["policy"]["retries"] = 0.into();
    }
    fields.extend(model(settings, provider).map(|model| ("model".into(), model.into())));
    let saved = session.ask(CreatePlan { request_id: None, fields }).await?;
    let plan = saved.plan.summary.plan_id.to_string();
    // A rehearsal leaves nothing in the inbox, but a coding agent cannot have one.
    let start = RunNow { plan: plan.clone(), rehearse: !is_agent, ..RunNow::default() };
    let finding = run(session, start).await;
    session.ask(DeletePlan { plan, ..DeletePlan::default() }).await?;
    finding
}

/// The default model if this provider serves it, and otherwise its cheapest. An agent chooses.
fn model(settings: &Settings, provider: &ProviderOption) -> Option<String> {
    let default = &settings.default_model;
    if default.provider.as_ref() == Some(&provider.name) && default.model.is_some() {
        return default.model.clone();
    }
    if settings.agent_kind(&provider.name).is_some() {
        return None;
    }
    let cost = |model: &String| {
        let (provider, model) = (provider.name.clone(), model.clone());
        let choice = ModelChoice { provider, model, effort: None, service_tier: None };
        let cost = settings.most_cost(&choice, 1000, 100);
        (cost.is_none(), cost)
    };
    provider.models.iter().map(|model| model.name.clone()).min_by_key(cost)
}

async fn run(session: &Session, start: RunNow) -> Result<Finding> {
    let run = session.ask(start).await?.run_id.to_string();
    let (mut called_tool, mut fault, mut wait) = (false, None, None);
    let watch = |page: &EventsReply| {
        for entry in &page.events {
            match &entry.event {
                Event::ToolCalled { .. } | Event::Agent(AgentEvent::Finished { .. }) => {
                    called_tool = true;
                }
                Event::ModelFailed { message, .. } => fault = Some(message.clone()),
                _ => {}
            }
        }
        wait = page.run.waiting_for.as_ref().map(|wait| awaited(&wait.cause));
        if wait.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    tokio::select! {
        read = follow::read_journal(session, run.clone(), true, watch) => drop(read?),
        () = tokio::time::sleep(TIMEOUT) => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    // This changes nothing in a run that has ended.
    let detail = session.ask(CancelRun { run, request_id: None }).await?.run;
    let fix = format!("see `rota log {}`", detail.run.run_id.short());
    let failure = fault.or(wait.map(|wait| format!("it would have to wait {wait}")));
    let cost = cost(&detail);
    Ok(match (detail.run.status, called_tool) {
        (Status::Succeeded, true) => Finding::ok(format_args!("called the tool; {cost}")),
        (Status::Succeeded, false) => Finding::warning(
            format_args!("answered, but did not call the tool; {cost}"),
            "use a model that can call tools",
        ),
        _ => {
            let cause = failure.or(detail.error).unwrap_or_else(|| "no answer came".into());
            Finding::failed(format_args!("{cause}\n{cost}"), fix)
        }
    })
}

fn cost(RunDetail { run, .. }: &RunDetail) -> String {
    let model = run.served_by.model.as_deref().unwrap_or("the model");
    let tokens = count(run.usage.input_tokens + run.usage.output_tokens, "token");
    match run.usage.cost_usd {
        Some(usd) => format!("{model} used {tokens} for {}", charged(usd, run.usage.presumed_usd)),
        None => format!("{model} used {tokens} at an unknown price"),
    }
}
