#![expect(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod anthropic;
mod chat;
mod faults;
mod history;
mod listing;
mod responses;
mod stage;
mod streams;
