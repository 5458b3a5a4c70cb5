//! What carries out an agent run: model APIs, and coding agents.

pub mod coding;
mod json;
pub mod model;
