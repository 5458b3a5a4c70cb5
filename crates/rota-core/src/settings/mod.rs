//! What the operator has configured, as far as decisions depend on it.

pub mod caller_limits;
pub mod chat_targets;
pub mod mask;
pub mod retention;
mod setup;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use rota_schedule::Zone;
pub use setup::Setup;

use crate::base::{Price, Usd};
use crate::budget::{Budget, prices};
use crate::plan::{ModelChoice, ModelFields, Permission};
use crate::ports::{AgentKind, Limits, ModelInfo};
use crate::settings::caller_limits::CallerLimits;
use crate::settings::chat_targets::ChatTargets;
use crate::settings::mask::Secrets;
use crate::settings::retention::Retention;

pub const DEFAULT_PROJECT: &str = "default";

/// The most output that is asked of a model unless the configuration says otherwise. Reservations
/// grow with it, so a large model's own maximum would stall every small cap.
pub const AMPLE_OUTPUT_TOKENS: u32 = 16_384;

/// How much to ask of a model that can write `most`. Some servers refuse a request whose input and
/// output together could pass the context.
pub fn ample_output(most: u32, context_tokens: Option<u32>) -> u32 {
    most.min(AMPLE_OUTPUT_TOKENS).min(context_tokens.unwrap_or(u32::MAX) / 4).max(1)
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// The configured zone, else the host's. `None` when the host's has no name.
    pub zone: Option<Zone>,
    pub max_concurrent_runs: usize,
    pub default_model: ModelFields,
    pub default_deliver: Vec<String>,
    pub providers: BTreeMap<String, Provider>,
    pub servers: BTreeMap<String, ServerRules>,
    /// Each channel's name and kind.
    pub channels: BTreeMap<String, String>,
    pub chat_targets: ChatTargets,
    /// Where people reach the web pages, with no `/` at its end.
    pub public_url: Option<String>,
    /// [`DEFAULT_PROJECT`] exists whether or not it is here.
    pub projects: BTreeMap<String, Project>,
    /// The folder of every configured plugin, enabled or not.
    pub plugin_dirs: Vec<PathBuf>,
    pub budget: Budget,
    pub mcp_callers: McpCallers,
    pub limits: Limits,
    pub caller_limits: CallerLimits,
    pub retention: Retention,
    /// Both homes, with links resolved.
    pub user_home: Option<PathBuf>,
    pub rota_home: PathBuf,
    /// The name by which a cluster knows this home. `None` on SQLite, which has no other.
    pub node: Option<String>,
    pub secrets: Secrets,
}

#[derive(Clone, Debug, Default)]
pub struct Provider {
    pub kind: String,
    /// When none is configured, the engine fills this in by asking the provider.
    pub models: BTreeMap<String, ModelInfo>,
    /// The variable that it was taken from (`PATH`, for a coding agent), if it is not in the configuration.
    pub found_in: Option<String>,
}

impl Provider {
    /// `None` for a model API.
    pub fn agent_kind(&self) -> Option<AgentKind> {
        self.kind.parse().ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ModelSizes {
    pub max_output_tokens: u32,
    pub context_tokens: u32,
}

/// Globs over one server's own tool names.
#[derive(Clone, Debug, Default)]
pub struct ServerRules {
    pub read_tools: Vec<String>,
    pub idempotent_tools: Vec<String>,
    pub approve_tools: Vec<String>,
    pub trust_annotations: bool,
}

#[derive(Clone, Debug)]
pub struct Project {
    /// With links resolved. `None` is the default workspace.
    pub dir: Option<PathBuf>,
    /// `None` allows all.
    pub providers: Option<Vec<String>>,
    pub enabled: bool,
    pub default_model: ModelFields,
    /// What its sandbox may reach besides `dir`.
    pub read_paths: Vec<PathBuf>,
    pub write_paths: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// Names any credential that `env` lacks. Nothing may then be started in the project.
    pub env_fault: Option<String>,
}

impl Default for Project {
    fn default() -> Self {
        Self {
            dir: None,
            providers: None,
            enabled: true,
            default_model: ModelFields::default(),
            read_paths: Vec::new(),
            write_paths: Vec::new(),
            env: BTreeMap::new(),
            env_fault: None,
        }
    }
}

impl Project {
    pub fn allows(&self, provider: &str) -> bool {
        self.providers.as_ref().is_none_or(|allowed| allowed.iter().any(|name| name == provider))
    }
}

#[derive(Clone, Debug, Default)]
pub struct McpCallers {
    pub max_permission: Permission,
    pub projects: Vec<String>,
}

impl Settings {
    /// What holds with no configuration.
    pub fn new(rota_home: PathBuf) -> Self {
        Self {
            zone: Some(Zone::utc()),
            max_concurrent_runs: 32,
            default_model: ModelFields::default(),
            default_deliver: Vec::new(),
            providers: BTreeMap::new(),
            servers: BTreeMap::new(),
            channels: BTreeMap::new(),
            chat_targets: ChatTargets::default(),
            public_url: None,
            projects: BTreeMap::new(),
            plugin_dirs: Vec::new(),
            budget: Budget::default(),
            mcp_callers: McpCallers::default(),
            limits: Limits::default(),
            caller_limits: CallerLimits::default(),
            retention: Retention::default(),
            user_home: None,
            rota_home,
            node: None,
            secrets: Secrets::default(),
        }
    }

    /// A project by name. A directory's absolute path names a project too, which has the default
    /// project's models and none of its extra paths or variables.
    pub fn project(&self, name: &str) -> Option<Project> {
        let default = || self.projects.get(DEFAULT_PROJECT).cloned().unwrap_or_default();
        if is_a_path(name) {
            let Project { providers, default_model, .. } = default();
            Some(Project { dir: Some(name.into()), providers, default_model, ..Project::default() })
        } else if name == DEFAULT_PROJECT {
            Some(default())
        } else {
            self.projects.get(name).cloned()
        }
    }

    pub fn project_names(&self) -> impl Iterator<Item = &str> {
        let others = self.projects.keys().map(String::as_str).filter(|n| *n != DEFAULT_PROJECT);
        std::iter::once(DEFAULT_PROJECT).chain(others)
    }

    /// The project of someone who works in `dir`: the innermost configured one, else their
    /// repository, else the default.
    pub fn project_at(&self, dir: &Path, repository: Option<&Path>) -> String {
        let configured = self
            .projects
            .iter()
            .filter_map(|(name, project)| Some((name, project.dir.as_deref()?)))
            .filter(|(_, root)| dir.starts_with(root))
            .max_by_key(|(_, root)| root.as_os_str().len());
        let repository = repository.filter(|root| !self.exposes_a_home(root));
        match (configured, repository.and_then(Path::to_str)) {
            (Some((name, _)), _) => name.clone(),
            (None, Some(root)) => root.to_owned(),
            (None, None) => DEFAULT_PROJECT.to_owned(),
        }
    }

    /// Whether a sandbox around `dir` would lay open the user's home or rota's own files.
    pub fn exposes_a_home(&self, dir: &Path) -> bool {
        let mut homes = self.user_home.iter().chain([&self.rota_home]);
        let among_rotas_files =
            dir.starts_with(&self.rota_home) && !dir.starts_with(self.workspaces());
        homes.any(|home| home.starts_with(dir)) || among_rotas_files
    }

    pub fn workspaces(&self) -> PathBuf {
        self.rota_home.join("workspaces")
    }

    /// Holds runs' worktrees, each named for its run.
    pub fn worktrees(&self) -> PathBuf {
        self.rota_home.join("worktrees")
    }

    /// Holds the copies of their state that prechecks work on, each in a folder named for its run.
    pub fn precheck_states(&self) -> PathBuf {
        self.workspaces().join(".prechecks")
    }

    /// The day that the instance's budget counts `at` in.
    pub fn day_of(&self, at: Timestamp) -> Date {
        day_in(self.zone.as_ref().unwrap_or(&Zone::utc()), at)
    }

    /// The configuration's word first, then what rota knows of the model, then modest defaults.
    pub fn sizes(&self, choice: &ModelChoice) -> ModelSizes {
        let (info, known) = (self.model_info(choice), prices::known(&choice.model));
        let context =
            info.and_then(|info| info.context_tokens).or(known.map(|known| known.context_tokens));
        let most = known.map_or(4096, |known| known.max_output_tokens);
        ModelSizes {
            max_output_tokens: info
                .and_then(|info| info.max_output_tokens)
                .unwrap_or(ample_output(most, context)),
            context_tokens: context.unwrap_or(128_000),
        }
    }

    /// Whether the model is configured or well known.
    pub fn knows(&self, choice: &ModelChoice) -> bool {
        self.model_info(choice).is_some() || prices::known(&choice.model).is_some()
    }

    /// The price of a call with this much input. An unknown price is not zero.
    pub fn price(&self, choice: &ModelChoice, input_tokens: u64) -> Option<Price> {
        self.model_info(choice).and_then(|info| info.price).or_else(|| {
            prices::known(&choice.model)?.price_at(choice.service_tier.as_deref(), input_tokens)
        })
    }

    /// The price of a call that `tier` served. A tier of unknown price costs what was asked for.
    pub fn price_served(
        &self,
        choice: &ModelChoice,
        tier: Option<&str>,
        input_tokens: u64,
    ) -> Option<Price> {
        let (price, asked) = (self.price(choice, input_tokens)?, choice.service_tier.as_deref());
        let served = prices::known(&choice.model).zip(tier);
        Some(served.and_then(|(known, tier)| known.reprice(price, asked, tier)).unwrap_or(price))
    }

    /// The most that a call can cost, on any tier that may serve it. A request that names none
    /// gets its account's default, which can be `priority`.
    pub fn most_cost(&self, choice: &ModelChoice, input: u64, output: u64) -> Option<Usd> {
        let is_open = matches!(choice.service_tier.as_deref(), None | Some("auto"));
        let tiers = [None, Some("default"), is_open.then_some("priority")];
        let prices = tiers.into_iter().filter_map(|tier| self.price_served(choice, tier, input));
        prices.map(|price| price.at_most(input, output)).max()
    }

    /// Whether what a model costs can be counted against a cap.
    pub fn knows_cost(&self, choice: &ModelChoice) -> bool {
        self.agent_kind(&choice.provider).is_some_and(AgentKind::reports_cost)
            || self.price(choice, 0).is_some()
    }

    pub fn agent_kind(&self, provider: &str) -> Option<AgentKind> {
        self.providers.get(provider)?.agent_kind()
    }

    fn model_info(&self, choice: &ModelChoice) -> Option<&ModelInfo> {
        self.providers.get(&choice.provider)?.models.get(&choice.model)
    }
}

/// Whether a project is a folder of one machine, rather than one that the configuration names.
pub fn is_a_path(project: &str) -> bool {
    Path::new(project).is_absolute()
}

pub fn day_in(zone: &Zone, at: Timestamp) -> Date {
    zone.tz().to_datetime(at).date()
}
