//! Every process that rota starts: supervision, confinement and workspaces.
