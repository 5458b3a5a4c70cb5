//! The rules that keep Claude Code's tools from rota's files.

use std::path::{Path, PathBuf};

use rota_core::plan::Permission;
use rota_core::ports::{AgentFault, AgentFaultKind, Opening};

/// A rule that denies wins over any that allows, the user's own included.
pub(super) async fn denied(opening: &Opening) -> Result<Vec<String>, AgentFault> {
    if opening.permission == Permission::Full {
        return Ok(Vec::new());
    }
    let hidden = hidden(opening).await.map_err(|error| {
        let message = format!("{} cannot be listed: {error}", opening.rota_home.display());
        AgentFault::new(AgentFaultKind::Unsupported, message)
    })?;
    Ok(hidden.iter().flat_map(|it| [format!("Read({it})"), format!("Edit({it})")]).collect())
}

/// Nothing can be allowed within what is denied, so a home that holds the workspace is denied entry
/// by entry.
async fn hidden(opening: &Opening) -> std::io::Result<Vec<String>> {
    let home = &opening.rota_home;
    let open: Vec<&PathBuf> = opening.write_paths.iter().chain([&opening.dir]).collect();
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
