//! The daemon's own state: whether it is healthy, and whether it is drained.

pub mod drain;
pub mod health;
