//! Requests, replies and the client that every door shares.
//!
//! A door turns what it receives into a [`Caller`] and a [`Request`], and hands both to a
//! [`Service`]: the engine itself, or a client that forwards to the daemon.

pub mod arguments;
mod caller;
mod message;
mod operation;
pub mod ops;
mod place;
pub mod rest;
pub mod schema;
mod service;
pub mod socket;
pub mod tool;

pub use caller::*;
pub use message::*;
pub use operation::*;
pub use rota_core::error::{Code, Error, FieldError, Result};
pub use service::*;
