//! The MCP server, for protocol 2026-07-28 and the 2025 revisions.

mod arguments;
mod claude_hook;
mod context;
mod handler;
mod lines;
mod turn;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

pub(crate) use arguments::repair_body;
pub use claude_hook::save_conversation;
pub(crate) use handler::Handler;
use rmcp::ServerHandler;
use rota_api::{BearerText, CallerFolder, Service};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::deadline::Deadline;

/// What the agent that started `rota mcp` gave it.
#[derive(Clone, Default)]
pub struct Local {
    pub folder: Option<CallerFolder>,
    pub env: BTreeMap<String, String>,
}

/// Serves one agent, until it closes standard input.
pub async fn serve_stdio(service: Arc<dyn Service>, local: Local) -> io::Result<()> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    serve_lines(service, local, input, output).await
}

/// [`serve_stdio`] on any pair of streams.
pub async fn serve_lines(
    service: Arc<dyn Service>,
    local: Local,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> io::Result<()> {
    serve(Handler::new(Deadline::new(service), Some(local)), input, output).await
}

/// Serves the coding agent that carries out a run, on standard input and output.
pub async fn serve_turn(service: Arc<dyn Service>, token: BearerText) -> io::Result<()> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    serve(turn::TurnHandler { service, token }, input, output).await
}

async fn serve(
    handler: impl ServerHandler,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> io::Result<()> {
    // rmcp's own handshake ties a connection to one era, and Claude Code tries both on one.
    let running = rmcp::service::serve_directly(handler, lines::Lines::new(input, output), None);
    running.waiting().await.map(drop).map_err(io::Error::other)
}
