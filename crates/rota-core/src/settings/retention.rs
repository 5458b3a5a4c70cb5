//! How long each kind of history is kept.

use std::time::Duration;

use jiff::Timestamp;

use crate::base::earlier;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// A repeated request is promised to have no second effect for this long.
pub const LEAST_FOR_RECEIPTS: Duration = DAY.saturating_mul(7);

/// `max_runs_per_day` counts today's records, and a day can have 25 hours.
pub const LEAST_FOR_RUNS: Duration = DAY.saturating_mul(2);

/// `None` is for ever.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retention {
    pub transcripts: Option<Duration>,
    /// A run's record takes its transcript, its notices and its deliveries with it.
    pub runs: Option<Duration>,
    pub receipts: Option<Duration>,
    pub audit: Option<Duration>,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            transcripts: Some(DAY * 30),
            runs: Some(DAY * 365),
            receipts: Some(LEAST_FOR_RECEIPTS),
            audit: Some(DAY * 730),
        }
    }
}

/// What is older than this has outlived `life`.
pub fn horizon(life: Option<Duration>, now: Timestamp) -> Timestamp {
    life.map_or(Timestamp::UNIX_EPOCH, |life| earlier(now, life))
}
