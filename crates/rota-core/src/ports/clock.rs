use std::time::Duration;

use jiff::Timestamp;

/// The wall clock. It may jump either way; lengths of time are measured on the runtime's timer.
pub trait Clock: Send + Sync {
    /// The present, in whole microseconds.
    fn now(&self) -> Timestamp;

    /// Blocks for a span that is too short for the runtime's timer, if this clock can.
    fn pause(&self, _span: Duration) {}
}
