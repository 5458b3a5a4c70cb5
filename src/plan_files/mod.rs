//! Plans as TOML: reading them, writing them, and watching the folders that declare them.

mod read;
mod stamps;
mod watch;
mod write;

use std::time::Duration;

pub use read::for_apply;
pub use stamps::Stamps;
pub use watch::Folders;
pub use write::{Exported, document, file_name};

/// How long changed files must stay as they are before they are read. Shorter risks reading one
/// that is half written; longer delays the command that follows an edit.
pub const SETTLE_TIME: Duration = Duration::from_millis(100);
/// After this many waits, files that never stop changing are read as they are.
pub const MAX_SETTLE_WAITS: usize = 10;
