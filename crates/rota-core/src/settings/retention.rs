//! How long each kind of history is kept.

use std::time::Duration;

use jiff::Timestamp;
use smart_default::SmartDefault;

use crate::base::earlier;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// A repeated request is promised to have no second effect for this long.
pub const LEAST_FOR_RECEIPTS: Duration = DAY.saturating_mul(7);

/// `max_runs_per_day` counts today's records, and a day can have 25 hours.
pub const LEAST_FOR_RUNS: Duration = DAY.saturating_mul(2);

/// `None` is for ever.
#[derive(Clone, Copy, Debug, SmartDefault, PartialEq)]
pub struct Retention {
    #[default(Some(DAY * 30))]
    pub transcripts: Option<Duration>,
    /// A run's record takes its transcript, its notices and its deliveries with it.
    #[default(Some(DAY * 365))]
    pub runs: Option<Duration>,
    #[default(Some(LEAST_FOR_RECEIPTS))]
    pub receipts: Option<Duration>,
    #[default(Some(DAY * 730))]
    pub audit: Option<Duration>,
}

/// What is older than this has outlived `life`.
pub fn horizon(life: Option<Duration>, now: Timestamp) -> Timestamp {
    life.map_or(Timestamp::UNIX_EPOCH, |life| earlier(now, life))
}
