//! The rules that keep Claude Code's tools from rota's files, the user's credentials, and the
//! files that are run later.

use std::path::{Path, PathBuf};

use rota_core::access::protection::PROTECTED_NAMES;
use rota_core::plan::Permission;
use rota_core::ports::{AgentFault, AgentFaultKind, TurnConfig};

use crate::coding::credentials;

/// A rule that denies wins over any that allows, the user's own included.
pub(super) async fn denied(
    turn_config: &TurnConfig,
    user_home: Option<&Path>,
) -> Result<Vec<String>, AgentFault> {
    if turn_config.permission == Permission::Full {
        return Ok(Vec::new());
    }
    let mut hidden = hidden(turn_config).await.map_err(|error| {
        let message = format!("{} cannot be listed: {error}", turn_config.rota_home.display());
        AgentFault::new(AgentFaultKind::Unsupported, message)
    })?;
    for store in credentials::closed(user_home, turn_config).await {
        hidden.extend([pattern(&store), format!("{}/**", pattern(&store))]);
    }
    let unread = hidden.iter().map(|it| format!("Read({it})"));
    let protected = protected(turn_config);
    Ok(unread.chain(hidden.iter().chain(&protected).map(|it| format!("Edit({it})"))).collect())
}

/// A name that `write_paths` has is left to Claude Code's own rules.
fn protected(turn_config: &TurnConfig) -> Vec<String> {
    let mut protected = Vec::new();
    for root in turn_config.write_paths.iter().chain([&turn_config.dir]) {
        let named = turn_config.write_paths.iter().filter_map(|path| path.strip_prefix(root).ok());
        let opened: Vec<_> = named.flatten().collect();
        let names = PROTECTED_NAMES.iter().chain(&[".git"]);
        for name in names.filter(|name| !opened.iter().any(|it| it == *name)) {
            let anywhere = format!("{}/**/{name}", pattern(root));
            protected.extend([format!("{anywhere}/**"), anywhere]);
        }
    }
    protected
}

/// Nothing can be allowed within what is denied, so a home that holds the workspace is denied entry
/// by entry.
async fn hidden(turn_config: &TurnConfig) -> std::io::Result<Vec<String>> {
    let home = &turn_config.rota_home;
    let open: Vec<&PathBuf> = turn_config.write_paths.iter().chain([&turn_config.dir]).collect();
    let holds_open = |folder: &Path| open.iter().any(|path| path.starts_with(folder));
    if !holds_open(home) {
        return Ok(vec![format!("{}/**", pattern(home))]);
    }
    // This covers the files that are made during the turn, such as the first secret's.
    let mut hidden = vec![format!("{}/*.*", pattern(home))];
    let mut entries = tokio::fs::read_dir(home).await?;
    while let Some(entry) = entries.next_entry().await? {
        if entry.file_type().await?.is_dir() && !holds_open(&entry.path()) {
            hidden.push(format!("{}/**", pattern(&entry.path())));
        }
    }
    Ok(hidden)
}

/// An absolute path as a rule spells it: with two leading slashes, in gitignore's syntax. A character
/// that has a meaning there or in the list of rules becomes a wildcard, which can only deny more.
fn pattern(path: &Path) -> String {
    format!("/{}", path.to_string_lossy().replace(['\\', '[', ']', '(', ')', ','], "*"))
}
