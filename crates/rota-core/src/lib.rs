//! Plans, runs and the decisions about them, without I/O.
//!
//! Everything here is data or a pure function. [`ports`] names what the engine needs from the
//! outside world; other crates supply it.

pub mod conversation;
pub mod money;
pub mod ports;
pub mod prices;
pub mod random;
pub mod text;
