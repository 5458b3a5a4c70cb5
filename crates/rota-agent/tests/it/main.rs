mod coding;
mod mcp;
mod model;
