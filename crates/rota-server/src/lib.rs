//! The doors: MCP, REST and the local socket.
