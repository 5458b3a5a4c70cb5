//! The daemon's local socket: its address, its frames and its client.
//!
//! A connection carries one call at a time. The client sends a frame that holds
//! `[caller, request]`, and the daemon answers with one that holds `{"Ok": reply}` or
//! `{"Err": error}`.

mod address;
mod client;
pub mod frame;

pub use address::bind;
pub use client::Client;
