mod mcp;
mod model;
