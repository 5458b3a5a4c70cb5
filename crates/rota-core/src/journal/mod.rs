//! A run's journal. Recovery folds these events and never replays code.

mod agent;
mod event;
mod reply;
mod setbacks;
mod state;
mod transcript;

pub use agent::*;
pub use event::*;
pub use reply::*;
pub use setbacks::*;
pub use state::*;
pub use transcript::*;
