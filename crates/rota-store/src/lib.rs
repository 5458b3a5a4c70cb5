//! rota's state, on SQLite or PostgreSQL.
//!
//! [`Store::write`] and [`Store::read`] take a synchronous closure over a [`Tx`], so nobody can
//! await anything while holding the write lock. A `Tx` has a method for each look-up (`tables/`)
//! and for each change that spans rows (`commands/`). Decisions come from `rota-core`, and `now` is
//! always a parameter.

pub mod backup;
mod cluster;
mod commands;
mod meter;
mod migrate;
pub mod sql;
mod store;
mod tables;
mod transfer;
mod tx;
mod wake_signal;
mod writer;

pub use cluster::{Beat, Heartbeat, NodeFence, Place, Term};
pub use commands::*;
pub use meter::{LAG_BOUNDS, Meter, Spent};
pub use sql::{Location, StoreError};
pub use store::Store;
pub use tables::*;
pub use transfer::transfer;
pub use tx::Tx;
pub use wake_signal::{WakeSignal, WakeSignals};
