//! Model APIs and the MCP client.
