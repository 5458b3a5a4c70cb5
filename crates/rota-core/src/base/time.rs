//! Arithmetic on instants that cannot overflow.

use std::time::Duration;

use jiff::Timestamp;

/// A slot fired within this is on time.
pub const ON_TIME: Duration = Duration::from_secs(60);

/// `at + length`, or the end of time.
pub fn later(at: Timestamp, length: Duration) -> Timestamp {
    at.checked_add(length).unwrap_or(Timestamp::MAX)
}

pub fn earlier(at: Timestamp, length: Duration) -> Timestamp {
    at.checked_sub(length).unwrap_or(Timestamp::MIN)
}

/// The last instant before `at`, so that "after" takes `at` in.
pub fn just_before(at: Timestamp) -> Timestamp {
    earlier(at, Duration::from_micros(1))
}
