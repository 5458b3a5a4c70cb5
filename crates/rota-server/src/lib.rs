//! The doors: MCP, REST, the web pages and the local socket.
//!
//! A door finds out who is calling, turns what it received into a request, and hands both to a
//! [`rota_api::Service`]. It bounds sizes and waits, and holds no rule about plans or rights.

mod accept;
mod deadline;
mod http;
pub mod mcp;
mod socket;
mod web;

pub use http::serve_http;
pub use socket::serve_socket;

/// The most that one HTTP body or one line of stdio may hold. The longest plan fits several times.
const MAX_MESSAGE_BYTES: usize = 1 << 20;
