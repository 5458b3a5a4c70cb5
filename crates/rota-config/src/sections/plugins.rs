//! `[plugins]`: more folders whose files declare plans.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rota_api::Result;
use rota_core::define::file::Plugin;
use rota_core::settings::Settings;
use schemars::JsonSchema;
use serde::Deserialize;

use super::MaxPermission;
use crate::file::{LocalPath, Setting};

/// An enabled plugin.
pub struct PluginDir {
    pub dir: PathBuf,
    pub plugin: Plugin,
}

/// One plugin.
#[derive(Deserialize, JsonSchema)]
pub struct PluginTable {
    /// Its folder, from / or ~/.
    #[schemars(example = &"~/plugin")]
    dir: LocalPath,
    /// false disarms its plans.
    enabled: Option<bool>,
    /// The most that its plans may have; ask by default.
    #[serde(default)]
    max_permission: MaxPermission,
    /// The configured projects that its plans may name.
    #[serde(default)]
    projects: Vec<String>,
}

pub fn read(
    settings: &mut Settings,
    at: &Setting,
    tables: BTreeMap<String, PluginTable>,
) -> Result<Vec<PluginDir>> {
    let mut plugins = Vec::new();
    for (name, PluginTable { dir: LocalPath(dir), enabled, max_permission, mut projects }) in tables
    {
        let configured = Vec::from_iter(settings.project_names());
        at.named(&name)?.at("projects").check_each_known(&projects, "project", &configured)?;
        projects.push(dir.display().to_string());
        // A disabled plugin may be enabled again, with whatever its folder then holds.
        settings.plugin_dirs.push(dir.clone());
        if enabled.unwrap_or(true) {
            let plugin = Plugin { name, max_permission: max_permission.0, projects };
            plugins.push(PluginDir { dir, plugin });
        }
    }
    Ok(plugins)
}
