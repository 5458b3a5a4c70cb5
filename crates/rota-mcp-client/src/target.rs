//! A configured server.

use super::ServerConfig;
use super::login::Tokens;

/// What outlives a server's connections.
pub(super) struct Target {
    pub name: String,
    pub config: ServerConfig,
    pub tokens: Tokens,
}
