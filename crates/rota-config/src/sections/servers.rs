//! `[mcp_servers]`.

use std::collections::BTreeMap;

use rota_api::Result;
use rota_channels::Secret;
use rota_core::plan::TOOL_SEPARATOR;
use rota_core::settings::ServerRules;
use rota_exec::Program;
use rota_mcp_client::{OAuthSettings, RedirectUrl, ServerConfig, Transport};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reader, program};
use crate::file::{Arguments, Filled, Setting, Variables};

/// One MCP server.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServerTable {
    /// The program of a local server. rota expands a leading `~`.
    command: Option<Filled>,
    /// The program's arguments.
    args: Arguments,
    /// The program's variables.
    env: Variables,
    /// The address of an HTTP server, instead of a command. For OAuth, run `rota login NAME`.
    url: Option<Filled>,
    /// The headers to send to that address.
    headers: Variables,
    /// The OAuth client for `rota login`, if the server does not let rota register itself.
    oauth: OAuthTable,
    /// The tools that change nothing and need no approval.
    read_tools: Vec<String>,
    /// The tools that change something but are safe to repeat.
    idempotent_tools: Vec<String>,
    /// The tools that always need approval.
    approve_tools: Vec<String>,
    /// If true, rota believes the server's hints about which tools are read-only or idempotent.
    trust_annotations: bool,
    /// If true, the server may request model calls.
    sampling: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct OAuthTable {
    /// The id of a client that you registered, or the address of its metadata document.
    client_id: Option<Filled>,
    /// That client's secret; env:NAME and secret:NAME work.
    client_secret: Option<Secret>,
    /// That client's redirect address, which must have a port on localhost or 127.0.0.1.
    redirect_url: Option<String>,
    /// The scopes to ask for; by default those that the server names.
    scopes: Option<Vec<String>>,
}

/// Each server, or why it cannot be used.
pub fn read(
    reader: &mut Reader,
    at: &Setting,
    tables: BTreeMap<String, ServerTable>,
) -> Result<BTreeMap<String, Result<ServerConfig, String>>> {
    let mut servers = BTreeMap::new();
    for (name, table) in tables {
        let at = at.named(&name)?;
        if name == "rota" {
            return Err(at.fault("rota's own tools have this name; choose another"));
        }
        if name.contains(TOOL_SEPARATOR) || name.ends_with('_') {
            return Err(at.fault(
                "tools are called server__tool, so a name must not hold `__` or end in `_`",
            ));
        }
        let globs = |key, globs| tool_globs(&at.at(key), globs, &name);
        let rules = ServerRules {
            read_tools: globs("read_tools", &table.read_tools)?,
            idempotent_tools: globs("idempotent_tools", &table.idempotent_tools)?,
            approve_tools: globs("approve_tools", &table.approve_tools)?,
            trust_annotations: table.trust_annotations,
        };
        let server =
            ServerConfig { sampling: table.sampling, transport: transport(reader, &at, table)? };
        let missing = reader.missing_credential(&format!("MCP server {name}"), &at.path);
        servers.insert(name.clone(), missing.map_or(Ok(server), Err));
        reader.setup.settings.servers.insert(name, rules);
    }
    Ok(servers)
}

fn transport(reader: &mut Reader, at: &Setting, table: ServerTable) -> Result<Transport> {
    match (table.command, table.url) {
        (Some(command), None) => {
            if let Some(stray) = at.get("headers").or(at.get("oauth")) {
                return Err(stray.fault("goes with url; a command takes env"));
            }
            let (command, env) = (program::command(reader.host, at, command)?, table.env.0);
            let args = program::arguments(reader, at, (&command, &env), table.args)?;
            Ok(Transport::Stdio(Program { command, args, env, dir: None }))
        }
        (None, Some(Filled(url))) => {
            if let Some(stray) = at.get("args").or(at.get("env")) {
                return Err(stray.fault("goes with command; a url takes headers"));
            }
            let oauth = oauth(at, table.oauth, &table.headers)?;
            let at = at.at("url");
            let is_http =
                reqwest::Url::parse(&url).is_ok_and(|it| matches!(it.scheme(), "http" | "https"));
            if !is_http && reader.credentials.missing(&at.path).is_none() {
                return Err(at.fault("not an HTTP address; write one like https://example.com/mcp"));
            }
            Ok(Transport::Http { url, headers: table.headers.0, oauth })
        }
        _ => Err(at.fault("needs either command or url, and not both")),
    }
}

fn oauth(server: &Setting, table: OAuthTable, headers: &Variables) -> Result<OAuthSettings> {
    let Some(at) = server.get("oauth") else { return Ok(OAuthSettings::default()) };
    if headers.0.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
        return Err(at.fault("an Authorization header takes the place of a login; keep only one"));
    }
    if table.client_secret.is_some() && table.client_id.is_none() {
        return Err(at.at("client_secret").fault("goes with client_id"));
    }
    let redirect_url = table.redirect_url.as_deref().map(RedirectUrl::parse).transpose();
    Ok(OAuthSettings {
        client_id: table.client_id.map(|id| id.0),
        client_secret: table.client_secret.map(|secret| secret.0),
        redirect_url: redirect_url.map_err(|why| at.at("redirect_url").fault(why))?,
        scopes: table.scopes,
    })
}

/// Globs over a server's own names for its tools. Plans write `server__tool`, so that is taken too.
fn tool_globs(at: &Setting, written: &[String], server: &str) -> Result<Vec<String>> {
    let (prefix, mut globs) = (format!("{server}{TOOL_SEPARATOR}"), Vec::new());
    for (index, glob) in written.iter().map(|glob| glob.trim()).enumerate() {
        if glob.starts_with('!') || glob.contains([',', '|', '[']) {
            let message = "each is one tool's name, in which only * and ? stand for others";
            return Err(at.item(index).fault(message));
        }
        globs.extend([glob].into_iter().chain(glob.strip_prefix(&prefix)).map(String::from));
    }
    Ok(globs)
}
