//! `connect`: registers `rota mcp` with a coding agent.

mod claude_hook;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use rota_api::{Code, Error, Result};
use rota_config::home::{self, cannot};
use rota_config::host::{self, Host, resolved};
use rota_config::{Config, read_text};
use rota_core::base::text::tail;
use rota_exec::{Finished, Program, run_program};
use serde_json::json;
use toml_edit::{Array, DocumentMut, Value};

use crate::cli::Report;
use crate::cli::session::Session;
use crate::cli::show::{accent, lines, plain};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Give a coding agent rota's tools, so that it can schedule work
#[derive(Args)]
#[command(after_help = "Examples:\n  rota connect codex\n  rota connect claude")]
pub struct Connect {
    agent: Agent,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Agent {
    Codex,
    Claude,
    Gemini,
}

impl Agent {
    fn program(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::Gemini => "gemini",
        }
    }

    /// Registers rota for all of the user's projects. The home is always named, because Codex
    /// does not pass `ROTA_HOME` on.
    fn add<'a>(self, home: &'a str, rota: &'a str) -> Vec<&'a str> {
        match self {
            Self::Codex => vec!["mcp", "add", "rota", "--env", home, "--", rota, "mcp"],
            Self::Claude => {
                vec!["mcp", "add", "rota", "--scope", "user", "--env", home, "--", rota, "mcp"]
            }
            Self::Gemini => {
                vec!["mcp", "add", "--scope", "user", "--env", home, "rota", rota, "mcp"]
            }
        }
    }
}

impl Connect {
    pub async fn run(self, session: &Session) -> Result<Report> {
        let (host, agent) = (&session.host, self.agent);
        let variables = Config::load(host)?.variables;
        let home = format!("ROTA_HOME={}", host.home.dir().display());
        let rota = host::executable()?.display().to_string();
        let add = agent.add(&home, &rota);

        let mut commands = Vec::new();
        let mut added = call(host, agent, &add).await?;
        // The others replace an earlier entry by themselves.
        if agent == Agent::Claude && said(&added).contains("already exists") {
            let remove = ["mcp", "remove", "rota", "--scope", "user"];
            succeeded(agent, &call(host, agent, &remove).await?)?;
            commands.push(quoted(agent, &remove));
            added = call(host, agent, &add).await?;
        }
        succeeded(agent, &added)?;
        commands.push(quoted(agent, &add));

        let mut text = plain("Ran:\n") + lines(commands.iter().map(accent)).indented(2);
        let mut edited = None;
        if agent == Agent::Codex {
            let (path, settings) = configure_codex(host, variables.iter().collect())?;
            text.line(format!("Set under [mcp_servers.rota] in {}:", path.display()));
            text.line(lines(settings.iter().map(accent)).indented(2));
            edited = Some(json!({"path": path.to_string_lossy(), "settings": settings}));
        }
        if agent == Agent::Claude {
            let (path, hook) = claude_hook::install(host)?;
            text.line(format!(
                "Added to {} a hook that tells rota which conversation calls it:",
                path.display()
            ));
            text.line(accent(&hook).indented(2));
            edited = Some(json!({"path": path.to_string_lossy(), "settings": [hook]}));
        }
        let name = agent.program();
        text.paragraph(format!(
            "In a new {name} session, try: \"Every weekday at 9, summarise new issues.\""
        ));
        Ok(Report::new(&json!({"agent": name, "commands": commands, "edited": edited}), text))
    }
}

async fn call(host: &Host, agent: Agent, args: &[&str]) -> Result<Finished> {
    let program = Program {
        command: agent.program().to_owned(),
        args: args.iter().map(ToString::to_string).collect(),
        env: host.env.clone(),
        dir: None,
    };
    run_program(&program, TIMEOUT).await.map_err(|fault| Error::new(Code::Unavailable, fault.0))
}

fn succeeded(agent: Agent, finished: &Finished) -> Result<()> {
    if finished.code == Some(0) {
        return Ok(());
    }
    let message =
        format!("`{} mcp` failed: {}", agent.program(), tail(said(finished).trim(), 2000));
    Err(Error::new(Code::Unavailable, message))
}

fn said(finished: &Finished) -> String {
    format!("{}{}", finished.stdout, finished.stderr)
}

/// A command as a shell would need it.
fn quoted(agent: Agent, args: &[&str]) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_=/.:+".contains(c);
    let quote = |word: &&str| match word.chars().all(is_plain) {
        true => word.to_string(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    [agent.program()].iter().chain(args).map(quote).collect::<Vec<_>>().join(" ")
}

/// Adds the settings for which `codex mcp add` has no flag. Returns the file, and the lines set.
fn configure_codex(host: &Host, variables: Array) -> Result<(PathBuf, Vec<String>)> {
    let settings: [(&str, Value); 3] = [
        // Without it Codex starts the first turn before a slow server has listed its tools.
        ("required", true.into()),
        // Without it `codex exec` cancels every call that is not read-only.
        ("default_tools_approval_mode", "approve".into()),
        // Codex passes on no key, and a daemon that its `rota mcp` starts would have none.
        ("env_vars", variables.into()),
    ];
    let lines: Vec<_> = settings.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    let dir = host.expand(host.variable("CODEX_HOME").unwrap_or("~/.codex")).unwrap_or_default();
    // Resolved, so that a link into a repository of dotfiles stays a link.
    let path = resolved(&dir.join("config.toml"));
    // The parser's own message quotes the line, which may hold a key.
    let is_no_toml = |_| cannot("finish", &path)(std::io::Error::other("it is not valid TOML"));
    let mut document = read_text(&path)?.parse::<DocumentMut>().map_err(is_no_toml)?;
    let servers = document.get_mut("mcp_servers").and_then(|it| it.as_table_like_mut());
    let Some(entry) = servers.and_then(|it| it.get_mut("rota")?.as_table_like_mut()) else {
        let advice = format!("no [mcp_servers.rota]; add there by hand:\n{}", lines.join("\n"));
        return Err(cannot("finish", &path)(std::io::Error::other(advice)));
    };
    for (key, value) in settings {
        entry.insert(key, value.into());
    }
    home::replace(&path, &document.to_string())?;
    Ok((path, lines))
}
