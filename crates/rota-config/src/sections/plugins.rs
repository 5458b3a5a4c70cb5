//! `[plugins]`: more folders whose files declare plans.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rota_api::Result;
use rota_core::define::file::Plugin;
use rota_core::plan::Permission;
use rota_core::settings::Settings;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::file::{LocalPath, Setting};

/// An enabled plugin.
pub struct PluginDir {
    pub dir: PathBuf,
    pub plugin: Plugin,
}

/// One plugin.
#[derive(Deserialize, JsonSchema)]
pub struct PluginTable {
    /// The folder of plan files, starting with `/` or `~/`.
    #[schemars(example = &"~/plugin")]
    dir: LocalPath,
    /// If false, rota suspends its plans.
    enabled: Option<bool>,
    /// The highest permission of its plans; `ask` by default.
    #[serde(default)]
    max_permission: Permission,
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
            let plugin = Plugin { name, max_permission, projects };
            plugins.push(PluginDir { dir, plugin });
        }
    }
    Ok(plugins)
}
