//! What this binary does when a coding agent starts it. No person types these.

use std::io::{self, Read, Write};
use std::process::ExitCode;
use std::sync::Arc;

use rota_api::BearerText;
use rota_api::socket::Client;
use rota_config::host::Host;
use rota_core::run::coding::TOKEN_VARIABLE;
use rota_server::mcp::{save_conversation, serve_turn};
use serde_json::Value;

/// The first argument that makes this binary Claude Code's hook.
pub const CLAUDE_HOOK: &str = "__claude-hook";

pub fn main(command: fn(&Host) -> io::Result<()>) -> ExitCode {
    let host = Host::read().map_err(|error| io::Error::other(error.message));
    match host.and_then(|host| command(&host)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            _ = writeln!(io::stderr(), "rota: {error}");
            ExitCode::FAILURE
        }
    }
}

/// A token ends with its daemon, so none is started for it.
pub fn run_tools(host: &Host) -> io::Result<()> {
    let missing = || io::Error::other(format!("{TOKEN_VARIABLE} is not set"));
    let token = BearerText(host.variable(TOKEN_VARIABLE).ok_or_else(missing)?.into());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let daemon = Client::connect(host.home.dir()).await?;
        serve_turn(Arc::new(daemon), token).await
    });
    runtime.shutdown_background();
    served
}

pub fn claude_hook(host: &Host) -> io::Result<()> {
    /// The input holds the call's arguments.
    const MAX_INPUT: u64 = 4 << 20;
    host.home.prepare().map_err(|error| io::Error::other(error.message))?;
    let input: Value = serde_json::from_reader(io::stdin().lock().take(MAX_INPUT))?;
    save_conversation(host.home.dir(), &input)
}
