#![expect(clippy::unwrap_used, reason = "fixtures fail their test")]

mod mcp_agent;
mod mcp_arguments;
mod mcp_modes;
mod rest;
