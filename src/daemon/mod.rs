//! The daemon: its wiring, its life, and how a command starts and stops it.

mod home_guard;
pub mod launch;
mod live;
pub mod lock;
mod log;
mod monitor;
pub mod node;
mod serve;
pub mod service;
pub mod state;
pub mod variables;
mod wiring;

pub use live::{MOST_SPELLS, QUIET};
pub use serve::{Options, Record, serve};
pub use wiring::{read_only_engine, supervisor, tool_servers};
