#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod attribution;
mod calls;
mod connecting;
mod fixture;
mod input;
mod login;
mod stdio;
