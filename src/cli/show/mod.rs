//! Replies as text for people.

pub mod applied;
pub mod journal;
pub mod plan;
pub mod rehearsal;
pub mod run;
pub mod status;
mod table;
mod text;
pub mod usage;

use jiff::Timestamp;
pub use rota_core::display::{Times, count};

pub use self::table::{labelled, lines, table};
pub use self::text::*;

pub fn warnings(warnings: &[String]) -> Text {
    lines(warnings.iter().map(|warning| caution("warning: ") + warning.as_str()))
}

/// `Mon 4 Jan 09:00 CET (in 3h 5m)`.
pub fn moment(times: &Times, at: Timestamp) -> Text {
    plain(times.zoned(at)) + dim(format_args!(" ({})", times.relative(at)))
}
