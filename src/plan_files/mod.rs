//! Plans as TOML: reading them, writing them, and watching the folders that declare them.

mod read;
mod stamps;
mod watch;
mod write;

pub use read::for_apply;
pub use stamps::Stamps;
pub use watch::Folders;
pub use write::{Exported, document, file_name};

/// The JSON Schema of a plan file. It also says which keys a file may have.
pub const SCHEMA: &str = include_str!("../../schemas/plan.json");
