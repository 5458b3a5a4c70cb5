//! How much one token or agent may ask for, so that one in a loop cannot crowd out the others.

use std::time::Duration;

use jiff::Timestamp;
use smart_default::SmartDefault;

use crate::base::{Code, Error, Result};

const WINDOW: Duration = Duration::from_secs(60);

/// The owner has none of these. The defaults allow an import of a million plans at full speed.
#[derive(Clone, Copy, Debug, SmartDefault, PartialEq, Eq)]
pub struct CallerLimits {
    /// Counted on each node.
    #[default(600_000)]
    pub requests_per_minute: u32,
    /// Those that it made and nobody has deleted, ended ones included.
    #[default(2_000_000)]
    pub plans: u32,
}

/// The requests that one caller has made since its window opened.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    opened_at: Timestamp,
    requests: u32,
}

impl Window {
    pub fn open(now: Timestamp) -> Self {
        Self { opened_at: now, requests: 0 }
    }

    /// A clock that steps back ends a window too, and so locks nobody out.
    pub fn is_over(&self, now: Timestamp) -> bool {
        now.duration_since(self.opened_at).unsigned_abs() >= WINDOW
    }
}

impl CallerLimits {
    pub fn count_request(&self, window: &mut Window, now: Timestamp) -> Result<()> {
        if window.is_over(now) {
            *window = Window::open(now);
        }
        if window.requests >= self.requests_per_minute {
            let message = format!(
                "this caller has made {} requests within a minute; wait a minute, or have the \
                 owner raise limits.requests_per_minute",
                self.requests_per_minute
            );
            return Err(Error::new(Code::RateLimited, message));
        }
        window.requests += 1;
        Ok(())
    }

    /// Whether a caller that has `plans` may make one more.
    pub fn check_room(&self, plans: u64) -> Result<()> {
        if plans < self.plans.into() {
            return Ok(());
        }
        let message = format!(
            "this caller has as many plans as it may ({}, ended ones included); delete some, or \
             have the owner raise limits.plans_per_caller",
            self.plans
        );
        Err(Error::new(Code::PermissionDenied, message))
    }
}
