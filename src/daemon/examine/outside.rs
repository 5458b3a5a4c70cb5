//! Checks of what rota talks to: providers, MCP servers and channels, all at once.

use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use rota_api::ops::{Check, DeliveryErrors, Finding};
use rota_config::Config;
use rota_config::host::Host;
use rota_core::base::text::listed;
use rota_core::ports::{
    Channel, CodingAgent, Destination, Model, ModelFault, ModelFaultKind, Tools,
};
use rota_core::settings::Provider;
use rota_exec::PROXY_VARIABLES;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::daemon::wiring::tool_servers;

/// Enough for a server that a package manager must fetch first.
const TIMEOUT: Duration = Duration::from_secs(30);

pub async fn examine(host: &Host, config: &Config, delivery_errors: &DeliveryErrors) -> Vec<Check> {
    let tools = match host.supervisor().and_then(|supervisor| tool_servers(host, supervisor)) {
        Ok(tools) => tools,
        Err(error) => return vec![Finding::failed(error, "install rota again").about("providers")],
    };
    tools.configure(config.servers.clone());
    let setup = &config.setup;
    let mut pending: Vec<(String, BoxFuture<'_, Finding>)> = Vec::new();
    for (name, provider) in &setup.settings.providers {
        if let Some(api) = setup.models.get(name) {
            pending.push((format!("provider {name}"), Box::pin(model_api(name, provider, &**api))));
        }
    }
    for (name, agent) in &setup.agents {
        pending.push((format!("provider {name}"), Box::pin(coding_agent(name, &**agent))));
    }
    for name in config.servers.keys() {
        pending.push((format!("MCP server {name}"), Box::pin(server(name, &*tools))));
    }
    for (name, it) in &setup.channels {
        let check = channel(host, name, &**it, delivery_errors.get(name));
        pending.push((format!("channel {name}"), Box::pin(check)));
    }
    // The check of the configuration reports what lacks a credential.
    pending.retain(|(name, _)| {
        !config.problems.iter().any(|it| it.starts_with(&format!("{name} cannot be used")))
    });
    let mut timed = Vec::new();
    for (name, check) in pending {
        timed.push(within_time(name, check));
    }
    let mut checks = join_all(timed).await;
    if setup.settings.providers.is_empty() {
        let fix = "export ANTHROPIC_API_KEY or OPENAI_API_KEY, or add one to config.toml";
        checks.insert(
            0,
            Finding::warning("none, so only scripts and messages run", fix).about("providers"),
        );
    }
    checks
}

async fn within_time(name: String, check: BoxFuture<'_, Finding>) -> Check {
    let finding = timeout(TIMEOUT, check).await.unwrap_or_else(|_| {
        let message = format!("no answer in {} s", TIMEOUT.as_secs());
        Finding::failed(message, "check that it runs, and its address in config.toml")
    });
    Check { name, finding }
}

async fn coding_agent(name: &str, agent: &dyn CodingAgent) -> Finding {
    match agent.list_models().await {
        Ok(models) => Finding::ok(format_args!("starts; models listed: {}", models.len())),
        Err(fault) => Finding::failed(
            fault.message,
            format!("try the agent in a terminal, or check [providers.{name}] in config.toml"),
        ),
    }
}

async fn model_api(name: &str, provider: &Provider, api: &dyn Model) -> Finding {
    let section = match &provider.found_in {
        Some(variable) => format!("the variable {variable}"),
        None => format!("[providers.{name}] in config.toml"),
    };
    let served = match api.list_models().await {
        Ok(served) => served,
        Err(ModelFault { kind, message, .. }) => {
            let fix = match kind {
                ModelFaultKind::Auth => format!("check the key in {section}"),
                ModelFaultKind::Quota => "add credit to the account".into(),
                ModelFaultKind::Unreachable => {
                    format!("start it, or check the address in {section}")
                }
                // Some servers answer requests and list no models.
                _ => {
                    let fix = format!("check {section}, or try it with `rota doctor --live`");
                    return Finding::warning(message, fix);
                }
            };
            return Finding::failed(message, fix);
        }
    };
    let unlisted = provider.models.keys().filter(|name| served.iter().all(|it| it.name != **name));
    match unlisted.collect::<Vec<_>>().as_slice() {
        [] => Finding::ok(format_args!("answers; models listed: {}", served.len())),
        unlisted => {
            let message = format!("answers, and does not list {}", listed(unlisted));
            Finding::warning(message, format_args!("check the models' names in {section}"))
        }
    }
}

async fn server(name: &str, tools: &dyn Tools) -> Finding {
    match tools.list(name).await {
        Ok(tools) => Finding::ok(format_args!("answers; tools offered: {}", tools.len())),
        Err(fault) => {
            let fix = format!("check [mcp_servers.{name}] in config.toml");
            Finding::of_error(&fault.to_string(), &fix)
        }
    }
}

/// Only a message would prove its credentials, and nobody wants one from every check.
async fn channel(
    host: &Host,
    name: &str,
    channel: &dyn Channel,
    delivery_error: Option<&String>,
) -> Finding {
    let (section, test) =
        (format!("[channels.{name}] in config.toml"), format!("`rota channel test {name}`"));
    let has_proxy = PROXY_VARIABLES.iter().any(|name| host.variable(name).is_some());
    let found = match channel.destination() {
        Some(Destination::Program(program)) if !host.finds(&program) => {
            let fix = format!("install it, or set `command` under {section}");
            return Finding::failed(format_args!("`{program}` is not installed"), fix);
        }
        Some(Destination::Program(_)) => "its program is installed",
        Some(Destination::Server(server, port)) => match TcpStream::connect((server, port)).await {
            Ok(_) => "its server takes connections",
            Err(_) if has_proxy => "its server is left to the proxy",
            // The address may be a secret.
            Err(error) => {
                let fix = format!("check the network, and the address in {section}");
                return Finding::failed(format_args!("cannot connect to its server: {error}"), fix);
            }
        },
        None => "configured",
    };
    match delivery_error {
        Some(error) => {
            let fix = format!("fix {section} until {test} works, then run `rota redeliver`");
            Finding::failed(format_args!("messages have not got through: {error}"), fix)
        }
        None => Finding::ok(format_args!("{found}; {test} sends a message")),
    }
}
