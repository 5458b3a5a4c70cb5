//! The MCP client: [`Servers`] gives the engine the tools of stdio and HTTP servers.
//!
//! Servers of the *new* protocol era (2026-07-28 and later) keep no session, and end a call early
//! to ask for input. Those of the *old* era shake hands first, and ask while the call is open.
//!
//! `Servers` holds a `Link` for each configured server, which holds its present `Connection`.
//! A connection that is broken or in doubt is *retired*: it takes no new calls, and closes when
//! its last `OpenCall` ends.
//!
//! rmcp logs payloads and tokens at its lower levels, so a log filter should turn it off.

mod catalog;
mod config;
mod connection;
mod content;
mod fault;
mod handler;
mod handshake;
mod http;
mod link;
mod login;
mod needs;
mod open_call;
mod parked;
mod roster;
mod rounds;
mod servers;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use config::{ServerConfig, Transport};
pub use login::login;
pub use servers::Servers;

/// The longest message that a server may send.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Every lock here guards data that is whole between statements, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
