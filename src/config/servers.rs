//! `[mcp_servers]`.

use std::collections::BTreeMap;

use rota_agent::mcp::{ServerConfig, Transport};
use rota_api::Result;
use rota_core::plan::TOOL_SEPARATOR;
use rota_core::settings::ServerRules;

use super::Reader;
use super::setting::Setting;

const KEYS: &[&str] = &[
    "command",
    "args",
    "env",
    "url",
    "headers",
    "read_tools",
    "idempotent_tools",
    "approve_tools",
    "trust_annotations",
    "sampling",
];

const SHELLS: &[&str] = &["bash", "dash", "fish", "sh", "zsh"];

impl Reader<'_> {
    pub(super) fn servers(&mut self, root: &Setting) -> Result<()> {
        for (name, table) in root.named("mcp_servers")? {
            if name == "rota" {
                return Err(table.fault("rota's own tools have this name; choose another"));
            }
            if name.contains(TOOL_SEPARATOR) || name.ends_with('_') {
                return Err(table.fault(
                    "tools are called server__tool, so a name must not hold `__` or end in `_`",
                ));
            }
            table.only(KEYS)?;
            let globs = |key| tool_globs(&table, key, name);
            let flag = |key| table.read(key, Setting::flag).map(Option::unwrap_or_default);
            let rules = ServerRules {
                read_tools: globs("read_tools")?,
                idempotent_tools: globs("idempotent_tools")?,
                approve_tools: globs("approve_tools")?,
                trust_annotations: flag("trust_annotations")?,
            };
            let transport = match (table.get("command"), table.get("url")) {
                (Some(command), None) => self.stdio(&table, &command)?,
                (None, Some(url)) => self.remote(&table, &url)?,
                _ => return Err(table.fault("needs either command or url, and not both")),
            };
            let server = ServerConfig { transport, sampling: flag("sampling")? };
            let server = self.out_of_use(&format!("MCP server {name}")).map_or(Ok(server), Err);
            self.servers.insert(name.to_owned(), server);
            self.setup.settings.servers.insert(name.to_owned(), rules);
        }
        Ok(())
    }

    fn stdio(&mut self, table: &Setting, command: &Setting) -> Result<Transport> {
        if let Some(headers) = table.get("headers") {
            return Err(headers.fault("goes with url; a command takes env"));
        }
        let env = table.read("env", |env| self.credentials.table(env))?.unwrap_or_default();
        let args = self.arguments(table, &env)?;
        Ok(Transport::Stdio { command: self.command(command)?, args, env })
    }

    fn remote(&mut self, table: &Setting, setting: &Setting) -> Result<Transport> {
        if let Some(stray) = table.get("args").or(table.get("env")) {
            return Err(stray.fault("goes with command; a url takes headers"));
        }
        let url = self.credentials.text(setting)?;
        let is_http =
            reqwest::Url::parse(&url).is_ok_and(|it| matches!(it.scheme(), "http" | "https"));
        let is_missing = url.is_empty() && !setting.text()?.is_empty();
        if !is_http && !is_missing {
            return Err(
                setting.fault("not an HTTP address; write one like https://example.com/mcp")
            );
        }
        let headers = table.read("headers", |headers| self.credentials.table(headers))?;
        Ok(Transport::Http { url, headers: headers.unwrap_or_default() })
    }

    pub(super) fn command(&mut self, setting: &Setting) -> Result<String> {
        if setting.text()?.trim().is_empty() {
            return Err(setting.fault("must name a program"));
        }
        let command = self.credentials.text(setting)?;
        Ok(self.expanded(command))
    }

    /// The `args` of a program that is given `env`.
    pub(super) fn arguments(
        &mut self,
        table: &Setting,
        env: &BTreeMap<String, String>,
    ) -> Result<Vec<String>> {
        let command = table.get("command").and_then(|command| command.text().ok());
        let is_shell =
            command.is_some_and(|it| SHELLS.contains(&it.rsplit('/').next().unwrap_or(it)));
        let mut args: Vec<String> = Vec::new();
        for arg in table.read("args", Setting::items)?.unwrap_or_default() {
            // A shell fills in the variables of its own text, with the right quoting.
            let is_shell_text =
                is_shell && args.last().is_some_and(|it| it.starts_with('-') && it.ends_with('c'));
            let text = match arg.text()? {
                text if is_shell_text && text.contains('$') => text.to_owned(),
                _ => self.credentials.argument(&arg, env)?,
            };
            args.push(self.expanded(text));
        }
        Ok(args)
    }

    /// No shell reads a command, so `~` is expanded here.
    fn expanded(&self, text: String) -> String {
        self.host.expand(&text).map_or(text, |path| path.display().to_string())
    }
}

/// Globs over a server's own names for its tools. Plans write `server__tool`, so that is taken too.
fn tool_globs(table: &Setting, key: &str, server: &str) -> Result<Vec<String>> {
    let prefix = format!("{server}{TOOL_SEPARATOR}");
    let glob = |item: &Setting| {
        let glob = item.literal()?.trim();
        if glob.starts_with('!') || glob.contains([',', '|', '[']) {
            return Err(
                item.fault("each is one tool's name, in which only * and ? stand for others")
            );
        }
        Ok([Some(glob), glob.strip_prefix(&prefix)]
            .into_iter()
            .flatten()
            .map(String::from)
            .collect::<Vec<_>>())
    };
    Ok(table.read(key, |globs| globs.list(glob))?.unwrap_or_default().concat())
}
