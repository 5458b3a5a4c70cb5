//! `config.toml`, read into the engine's catalog and the adapters that it names.
//!
//! A fault in the file refuses the whole file. A credential that is missing is no such fault: it
//! puts only the provider, server or channel that needs it out of use.

mod agents;
mod budget;
mod channel_kinds;
mod channels;
mod credentials;
mod limits;
mod plugins;
mod projects;
mod providers;
mod references;
mod retention;
pub mod secrets;
mod servers;
mod setting;
mod source;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use rota_agent::mcp::ServerConfig;
use rota_api::Result;
use rota_channels::Ping;
use rota_core::settings::Settings;
use rota_engine::Setup;
use rota_schedule::Zone;
use rota_store::Location;

use self::credentials::Credentials;
pub use self::plugins::PluginDir;
pub use self::providers::KEY_VARIABLES;
pub use self::setting::Setting;
pub use self::source::{Source, read_text};
use crate::host::Host;

/// What `rota init` writes.
pub const TEMPLATE: &str = include_str!("template.toml");

/// The JSON Schema of the file, for editors.
pub const SCHEMA: &str = include_str!("../../schemas/config.json");

const KEYS: &[&str] = &[
    "timezone",
    "listen",
    "database",
    "max_concurrent_runs",
    "pass_env",
    "public_url",
    "ping_url",
    "defaults",
    "providers",
    "mcp_servers",
    "channels",
    "projects",
    "budget",
    "limits",
    "retention",
    "mcp_callers",
    "plugins",
];

pub struct Config {
    pub setup: Setup,
    /// Each MCP server, or why it cannot be used.
    pub servers: BTreeMap<String, Result<ServerConfig, String>>,
    pub fixed: Fixed,
    pub plugins: Vec<PluginDir>,
    pub ping: Option<Ping>,
    /// The environment variables that it takes, or would take if they were set.
    pub variables: BTreeSet<String>,
    /// What is configured and does not work, each with its remedy.
    pub problems: Vec<String>,
}

/// The settings that a running daemon cannot change.
#[derive(Clone, PartialEq)]
pub struct Fixed {
    pub listen: Option<SocketAddr>,
    /// A PostgreSQL address. `None` is SQLite in the home.
    pub database: Option<String>,
}

impl Config {
    /// Reads the home's configuration, which need not exist. Connects to nothing.
    pub fn load(host: &Host) -> Result<Self> {
        let source = Source::read(&host.home.config())?;
        let table = source.parse()?;
        let root = Setting::root(&source, &table);
        root.only(KEYS)?;

        let mut settings = Settings::new(host.home.dir().to_owned());
        settings.user_home.clone_from(&host.user_home);
        let mut reader = Reader {
            host,
            http: crate::http::client()?,
            credentials: Credentials::new(host, secrets::read(&host.home)?),
            setup: Setup {
                settings,
                models: BTreeMap::new(),
                agents: BTreeMap::new(),
                channels: BTreeMap::new(),
            },
            servers: BTreeMap::new(),
            problems: Vec::new(),
            passed: Vec::new(),
        };
        let fixed = reader.fixed(&root)?;
        reader.instance(&root)?;
        reader.providers(&root)?;
        reader.servers(&root)?;
        reader.channels(&root)?;
        let ping = reader.ping(&root)?;
        reader.defaults(&root)?;
        reader.projects(&root)?;
        reader.mcp_callers(&root)?;
        let plugins = reader.plugins(&root)?;

        let Reader { credentials, mut setup, servers, problems, .. } = reader;
        let (secrets, variables) = credentials.finish();
        setup.settings.secrets = secrets;
        Ok(Self { setup, ping, servers, fixed, plugins, variables, problems })
    }

    pub fn location(&self, host: &Host) -> Location {
        match &self.fixed.database {
            Some(url) => Location::Postgres(url.clone()),
            None => Location::Sqlite(host.home.database()),
        }
    }
}

/// An address to listen on, as the configuration and `--listen` give it.
pub fn parse_listen(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim().replacen("localhost:", "127.0.0.1:", 1);
    text.parse().map_err(|_| "must be an IP address and a port, such as 127.0.0.1:7682")
}

/// A configuration as far as it has been read. Each section's file adds its own method.
struct Reader<'a> {
    host: &'a Host,
    http: reqwest::Client,
    credentials: Credentials<'a>,
    setup: Setup,
    servers: BTreeMap<String, Result<ServerConfig, String>>,
    problems: Vec<String>,
    /// The names in `pass_env`.
    passed: Vec<String>,
}

impl Reader<'_> {
    fn fixed(&mut self, root: &Setting) -> Result<Fixed> {
        let listen = root.read("listen", |it| parse_listen(it.text()?).map_err(|e| it.fault(e)))?;
        let database = root.read("database", |setting| {
            let url = self.credentials.secret(setting)?;
            if let Some(missing) = self.credentials.take_missing() {
                Err(setting.fault(missing))
            } else if url.starts_with("postgres://") || url.starts_with("postgresql://") {
                Ok(url)
            } else {
                Err(setting.fault("must start with postgres://; leave it out to use SQLite"))
            }
        })?;
        Ok(Fixed { listen, database })
    }

    fn instance(&mut self, root: &Setting) -> Result<()> {
        let settings = &mut self.setup.settings;
        let zone = root.read("timezone", |setting| {
            Zone::chosen(setting.text()?).map_err(|refusal| setting.fault(refusal.message))
        })?;
        settings.zone = zone.or_else(|| self.host.zone());
        if let Some(most) = root.read("max_concurrent_runs", Setting::positive)? {
            settings.max_concurrent_runs = most as usize;
        }
        settings.budget = root.read("budget", budget::read)?.unwrap_or_default();
        settings.retention = root.read("retention", retention::read)?.unwrap_or_default();
        (settings.limits, settings.caller_limits) =
            root.read("limits", limits::read)?.unwrap_or_default();
        let variable = |item: &Setting| match item.literal()? {
            name if references::is_variable_name(name) => Ok(name.to_owned()),
            _ => Err(item.fault("each is one variable's whole name, such as HTTPS_PROXY")),
        };
        for name in root.read("pass_env", |names| names.list(variable))?.unwrap_or_default() {
            self.credentials.want(&name);
            self.passed.push(name);
        }
        Ok(())
    }

    /// Why `what` cannot be used, if a credential that was read for it is missing.
    fn out_of_use(&mut self, what: &str) -> Option<String> {
        let missing = self.credentials.take_missing()?;
        Some(self.report(format!("{what} cannot be used: {missing}")))
    }

    fn report(&mut self, problem: String) -> String {
        self.problems.push(problem.clone());
        problem
    }
}
