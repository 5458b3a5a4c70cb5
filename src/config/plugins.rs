//! `[plugins]`: more folders whose files declare plans.

use std::path::PathBuf;

use rota_api::Result;
use rota_core::file::Plugin;

use super::Reader;
use super::setting::Setting;

/// An enabled plugin.
pub struct PluginDir {
    pub dir: PathBuf,
    pub plugin: Plugin,
}

impl Reader<'_> {
    pub(super) fn plugins(&mut self, root: &Setting) -> Result<Vec<PluginDir>> {
        let mut enabled = Vec::new();
        for (name, table) in root.named("plugins")? {
            table.only(&["dir", "enabled", "max_permission", "projects"])?;
            let dir = table.require("dir")?.path(self.host)?;
            let project =
                |it: &Setting| it.reference("project", self.setup.settings.project_names());
            let mut projects = table.read("projects", |it| it.list(project))?.unwrap_or_default();
            projects.push(dir.display().to_string());
            let max_permission = table.read("max_permission", Setting::parsed)?.unwrap_or_default();
            // A disabled plugin may be enabled again, with whatever its folder then holds.
            self.setup.settings.plugin_dirs.push(dir.clone());
            if table.read("enabled", Setting::flag)?.unwrap_or(true) {
                let plugin = Plugin { name: name.to_owned(), max_permission, projects };
                enabled.push(PluginDir { dir, plugin });
            }
        }
        Ok(enabled)
    }
}
