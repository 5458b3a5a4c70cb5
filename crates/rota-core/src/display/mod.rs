//! Times, states and events in the words that people read, at the command line and on the web.

mod plan;
mod run;
mod time;

pub use plan::*;
pub use run::*;
pub use time::*;

/// `1 run`, `2 runs`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
