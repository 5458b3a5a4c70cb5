//! Plans that an event starts: a request to their webhook, or the end of another plan's run.

mod admission;
pub mod hook;
pub mod leader;
mod payload;

pub use admission::{RATE_WINDOW, Recent, admit, check_rate};
pub use payload::Payload;
