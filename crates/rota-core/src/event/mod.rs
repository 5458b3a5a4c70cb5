//! Plans that an event starts: a request to their webhook, or the end of another plan's run.

mod admission;
pub mod hook;
mod loss;
mod payload;
pub mod upstream;

pub use admission::*;
pub use loss::{EventLoss, skips_events};
pub use payload::Payload;
