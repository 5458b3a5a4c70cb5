//! The MCP client: [`Servers`] gives the engine the tools of stdio and HTTP servers.
//!
//! *Current* servers (protocol 2026-07-28 and later) keep no session, and end a call early
//! to ask for input. *Legacy* servers need a handshake first, and ask while the call is open.
//!
//! `Servers` holds a `ServerSlot` for each configured server, which holds its present `Connection`.
//! A connection that is broken or suspect is *retired*: it takes no new calls, and closes when
//! its last `OpenCall` ends.
//!
//! rmcp logs payloads and tokens at its lower levels, so a log filter should turn it off.

mod config;
mod connection;
mod content;
mod fault;
mod handler;
mod handshake;
mod http;
mod input_requests;
mod login;
mod open_call;
mod open_calls;
mod parked;
mod rounds;
mod server_slot;
mod servers;
mod tool_cache;
mod transport;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use config::{OAuthSettings, RedirectUrl, ServerConfig, Transport};
pub use login::login;
pub use servers::Servers;

/// The longest message that a server may send.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Every lock here guards data that is whole between statements, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
