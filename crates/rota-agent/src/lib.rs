//! Model APIs and the MCP client.

pub mod mcp;
pub mod model;
