//! Gathers the facts for each decision in `rota_core::lifecycle`, under the decision's name.
//!
//! A fact that cannot bear on a decision is not read.

mod ends;
mod plans;
mod queue;

pub use ends::*;
pub use plans::*;
pub use queue::*;
