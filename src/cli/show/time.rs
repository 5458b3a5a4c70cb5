//! Times, styled for a terminal.

use std::ops::Deref;

use jiff::Timestamp;
use rota_core::display;

use super::text::{Text, dim, plain};

pub struct Times(pub display::Times);

impl Deref for Times {
    type Target = display::Times;

    fn deref(&self) -> &display::Times {
        &self.0
    }
}

impl Times {
    /// In another zone, if it is known.
    pub fn in_zone(&self, name: &str) -> Self {
        Self(self.0.in_zone(name))
    }

    /// `Mon 4 Jan 09:00 CET (in 3h 5m)`.
    pub fn full(&self, at: Timestamp) -> Text {
        plain(self.zoned(at)) + dim(format_args!(" ({})", self.relative(at)))
    }
}
