//! `[defaults]`, `[projects]` and `[mcp_callers]`: the sections that refer to the others.

use rota_api::Result;
use rota_core::plan::ModelFields;
use rota_core::settings::{DEFAULT_PROJECT, Project};

use super::Reader;
use super::setting::Setting;

const MODEL_KEYS: &[&str] = &["provider", "model", "effort", "service_tier"];
const PROJECT_KEYS: &[&str] = &["dir", "providers", "enabled", "read_paths", "write_paths", "env"];

impl Reader<'_> {
    pub(super) fn defaults(&mut self, root: &Setting) -> Result<()> {
        let provider = self.obvious_provider();
        let model = provider.as_deref().and_then(|provider| self.obvious_model(provider));
        self.setup.settings.default_model = ModelFields { provider, model, ..Default::default() };
        let Some(table) = root.get("defaults") else { return Ok(()) };
        table.only(&[MODEL_KEYS, &["deliver"]].concat())?;
        if let Some(model) = self.model_fields(&table)? {
            self.setup.settings.default_model = model;
        }
        let channels = || self.setup.channels.keys().map(String::as_str).chain(["inbox"]);
        let deliver =
            table.read("deliver", |it| it.list(|it| it.reference("channel", channels())))?;
        // Results always reach the inbox.
        let deliver = deliver.into_iter().flatten().filter(|channel| channel != "inbox");
        self.setup.settings.default_deliver = deliver.collect();
        Ok(())
    }

    pub(super) fn projects(&mut self, root: &Setting) -> Result<()> {
        for (name, table) in root.named("projects")? {
            table.only(&[PROJECT_KEYS, MODEL_KEYS].concat())?;
            if let Some(zone) = table.get("env").and_then(|env| env.get("TZ")) {
                return Err(zone.fault("rota sets this to each plan's timezone; set that instead"));
            }
            let host = self.host;
            let paths = |key| table.read(key, |paths| paths.list(|path| path.path(host)));
            let dir = if name == DEFAULT_PROJECT {
                table.get("dir")
            } else {
                Some(table.require("dir")?)
            };
            let project = Project {
                dir: dir.map(|dir| dir.path(host)).transpose()?,
                providers: table.read("providers", |it| it.list(|it| self.provider_named(it)))?,
                enabled: table.read("enabled", Setting::flag)?.unwrap_or(true),
                default_model: self.model_fields(&table)?.unwrap_or_default(),
                read_paths: paths("read_paths")?.unwrap_or_default(),
                write_paths: paths("write_paths")?.unwrap_or_default(),
                env: table.read("env", |env| self.credentials.table(env))?.unwrap_or_default(),
                env_fault: self.out_of_use(&format!("the env of project {name}")),
            };
            if project.default_model.provider.as_ref().is_some_and(|it| !project.allows(it)) {
                let providers = table.require("providers")?;
                return Err(providers.fault("must include the provider of the project's model"));
            }
            if let Some(dir) = project.dir.as_ref().filter(|dir| project.enabled && !dir.is_dir()) {
                self.report(format!("project {name}: there is no folder {}", dir.display()));
            }
            self.setup.settings.projects.insert(name.to_owned(), project);
        }
        Ok(())
    }

    pub(super) fn mcp_callers(&mut self, root: &Setting) -> Result<()> {
        let Some(table) = root.get("mcp_callers") else { return Ok(()) };
        table.only(&["max_permission", "projects"])?;
        let settings = &mut self.setup.settings;
        let project = |item: &Setting| item.reference("project", settings.project_names());
        let projects = table.read("projects", |projects| projects.list(project))?;
        settings.mcp_callers.projects = projects.unwrap_or_default();
        settings.mcp_callers.max_permission =
            table.read("max_permission", Setting::parsed)?.unwrap_or_default();
        Ok(())
    }

    /// The model that a table chooses, if it says anything of one. The provider and model that it
    /// leaves out are filled in from the defaults so far.
    fn model_fields(&mut self, table: &Setting) -> Result<Option<ModelFields>> {
        if MODEL_KEYS.iter().all(|key| table.get(key).is_none()) {
            return Ok(None);
        }
        let named = table.read("provider", |provider| self.provider_named(provider))?;
        let settings = &self.setup.settings;
        let defaults = &settings.default_model;
        let provider = match (named.or(defaults.provider.clone()), table.get("model")) {
            (Some(provider), _) => Some(provider),
            // A usual provider may yet be found in the daemon's environment.
            _ if settings.providers.is_empty() => None,
            (None, Some(model)) => Some(self.provider_of(&model)?),
            (None, None) => return Err(table.fault("needs the key provider")),
        };
        let models = provider.as_ref().and_then(|name| settings.providers.get(name));
        let models = models.map(|provider| &provider.models).filter(|models| !models.is_empty());
        let model = table.read("model", |setting| match models {
            Some(models) => setting.reference("model", models.keys().map(String::as_str)),
            None => Ok(setting.literal()?.to_owned()),
        })?;
        let model = model
            .or_else(|| defaults.model.clone().filter(|_| provider == defaults.provider))
            .or_else(|| self.obvious_model(provider.as_deref()?));
        let info = model.as_ref().and_then(|model| models?.get(model));
        let choice = |key, valid: Option<&Vec<String>>| {
            table.read(key, |setting| match valid {
                Some(valid) => setting.reference(key, valid.iter().map(String::as_str)),
                None => Ok(setting.literal()?.to_owned()),
            })
        };
        Ok(Some(ModelFields {
            effort: choice("effort", info.and_then(|info| info.efforts.as_ref()))?,
            service_tier: choice("service_tier", info.and_then(|it| it.service_tiers.as_ref()))?,
            provider,
            model,
        }))
    }

    fn provider_of(&self, model: &Setting) -> Result<String> {
        let name = model.text()?;
        let providers = self.setup.settings.providers.iter();
        let mut serving = providers.filter(|(_, provider)| provider.models.contains_key(name));
        match (serving.next(), serving.next()) {
            (Some((provider, _)), None) => Ok(provider.clone()),
            _ => Err(model.fault("say whose model it is with the key provider")),
        }
    }
}
