//! The engine on a real store, with paused time. Each test runs on both databases.
#![expect(clippy::panic, clippy::unwrap_used, reason = "a test that cannot go on has failed")]

mod main_job;
mod model_choice;
mod plans;
mod rights;
mod threads;
mod triggers;
