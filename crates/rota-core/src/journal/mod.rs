//! A run's journal. Recovery folds these events and never replays code.

mod event;

pub use event::*;
