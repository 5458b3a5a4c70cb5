//! What carries out an agent run: model APIs, and coding agents.

pub mod coding;
pub mod model;
