//! The daemon: its wiring, its life, and how a command starts and stops it.

mod boot;
mod descriptors;
mod examine;
mod home_guard;
pub mod launch;
pub mod lock;
mod log;
mod monitor;
pub mod node;
mod reload;
mod serve;
pub mod service;
pub mod variables;
mod wiring;

pub use descriptors::reserve_descriptors;
pub use examine::examine;
use rota_api::ops::{Health, HealthReply};
use rota_api::{Identity, Result, Service, ask};
pub use serve::{DaemonRecord, ServeOptions, serve};
pub use wiring::{read_only_engine, tool_servers};

/// Asks as the owner, who is also told about the daemon's own process.
pub async fn status_of(service: &dyn Service) -> Result<HealthReply> {
    ask(service, Identity::Owner.into(), Health {}).await
}
