//! The coding-agent drivers, against stand-ins that replay what the real programs say.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod acp;
mod claude;
mod codex;
mod stand_in;
