//! Replies as text for people.

pub mod applied;
pub mod journal;
pub mod plan;
pub mod rehearsal;
pub mod run;
pub mod status;
pub mod table;
pub mod text;
pub mod time;
pub mod usage;

pub use rota_core::display::count;

use self::text::{Text, caution};

pub fn warnings(warnings: &[String]) -> Text {
    table::lines(warnings.iter().map(|warning| caution("warning: ") + warning.as_str()))
}
