//! The places where people are told.
//!
//! Each is a [`Channel`](rota_core::ports::Channel) that makes one attempt at a time. They share
//! the caller's HTTP client, which must not follow redirects.

mod post;
mod signature;
mod webhook;

pub use webhook::Webhook;
