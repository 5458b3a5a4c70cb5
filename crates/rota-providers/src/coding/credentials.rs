//! The user's keys and tokens, which an agent's tools have no business reading below `full`.
//!
//! The agent's own rules close them, and not a mount, because the agent itself may log in with one.

use std::path::{Path, PathBuf};

use rota_core::ports::TurnConfig;

/// Relative to the user's home.
const STORES: &[&str] = &[
    ".aws",
    ".azure",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".docker/config.json",
    ".gemini/oauth_creds.json",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".netrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
];

/// Those that exist, free of links. One that the project names, or names a part of, stays open.
pub(super) async fn closed(user_home: Option<&Path>, turn_config: &TurnConfig) -> Vec<PathBuf> {
    let TurnConfig { read_paths, write_paths, dir, .. } = turn_config;
    let Some(home) = user_home else { return Vec::new() };
    let mut closed = Vec::new();
    for name in STORES {
        let Ok(store) = tokio::fs::canonicalize(home.join(name)).await else { continue };
        let mut named = read_paths.iter().chain(write_paths).chain([dir]);
        if !named.any(|path| path.starts_with(&store) || store.starts_with(path)) {
            closed.push(store);
        }
    }
    closed
}
