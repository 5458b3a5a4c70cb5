//! The folders whose files declare plans, and the rights that each gives.

use serde_json::json;

use super::PlanFile;
use crate::access::rights::Actor;
use crate::base::{Code, Error, digest};
use crate::plan::Permission;
use crate::settings::{DEFAULT_PROJECT, Settings};

/// Everything that one home declares.
#[derive(Clone, Debug)]
pub struct Declared {
    pub node: String,
    /// No other home uses the database, so what another name declared there was this home's too,
    /// before it was moved or restored.
    pub is_alone: bool,
    pub folders: Vec<Folder>,
}

/// The home's `plans/`, or an enabled plugin's folder, with all that is in it.
#[derive(Clone, Debug)]
pub struct Folder {
    pub plugin: Option<Plugin>,
    pub files: Vec<Found>,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Plugin {
    pub name: String,
    pub max_permission: Permission,
    /// Those that its plans may name besides the default one.
    pub projects: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Found {
    /// The file's name in its folder.
    pub name: String,
    pub path: String,
    /// What it says, or where and why it cannot be read.
    pub plan: Result<PlanFile, String>,
}

impl Folder {
    pub fn plugin_name(&self) -> Option<&str> {
        self.plugin.as_ref().map(|plugin| plugin.name.as_str())
    }

    /// Who defines the plan in this file.
    pub fn actor(&self, found: &Found) -> Actor {
        let owner = Actor::owner(DEFAULT_PROJECT.into());
        Actor {
            name: format!("file:{}", found.path),
            max_permission: self.plugin.as_ref().map_or(Permission::Full, |it| it.max_permission),
            other_projects: self.plugin.as_ref().map(|plugin| plugin.projects.clone()),
            ..owner
        }
    }

    /// Changes when anything does that this file's definition is made from.
    pub fn basis(&self, file: &PlanFile, settings: &Settings) -> String {
        let zone = settings.zone.as_ref().map(|zone| zone.name());
        let defaults = json!([zone, settings.default_deliver, settings.default_model]);
        digest::of_json(json!([file.digest(), file.stem, self.plugin, defaults]))
    }

    /// Words a refusal of rights for the person who can grant them.
    pub fn explain(&self, mut error: Error) -> Error {
        let Some(Plugin { name, max_permission, .. }) = &self.plugin else { return error };
        for fault in error.fields.iter_mut().filter(|_| error.code == Code::PermissionDenied) {
            let (problem, key) = match fault.field.as_str() {
                "permission" => (format!("may have at most {max_permission}"), "max_permission"),
                "project" => ("may not use this project".into(), "projects"),
                _ => continue,
            };
            fault.message =
                format!("this plugin {problem}; see {key} under [plugins.{name}] in config.toml");
        }
        error
    }
}
