//! Model APIs and the MCP client.

pub mod model;
