//! Model APIs, the MCP client and coding agents.

pub mod coding;
pub mod mcp;
pub mod model;
