//! Plans that an event starts: a request to their webhook, or the end of another plan's run.

mod admission;
pub mod hook;
pub mod upstream;

pub use admission::*;
