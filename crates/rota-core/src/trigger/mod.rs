//! What starts runs, and how they share the workers.

pub mod event;
pub mod firing;
pub mod workers;
