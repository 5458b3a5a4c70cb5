mod coding;
mod model;
