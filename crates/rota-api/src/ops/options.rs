use jiff::Timestamp;
use rota_core::id::ThreadId;
use rota_core::journal::MissingServer;
use rota_core::plan::{ModelFields, Permission, Policy};
use rota_core::thread::ThreadView;
use rota_core::tool_set::ToolClass;
use serde_json::Value;

use super::data;
use crate::rest::Verb::Get;
use crate::rest::{Arguments, Route};
use crate::{Access, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] = &[declare::<Options>(), declare::<ListTools>()];

data! {
    /// What the caller may choose from.
    #[derive(Default)]
    pub struct Options {
        binding_query: Option<String>,
        /// Start no coding agent to ask for its models.
        quick: bool,
    }

    /// What a run of this plan, or of a plan with the defaults, would be offered.
    pub struct ListTools {
        plan: Option<String>,
    }

    pub struct OptionsReply {
        now: Timestamp,
        local_time: String,
        timezone: Option<String>,
        max_permission: Permission,
        /// The caller's own.
        project: String,
        projects: Vec<String>,
        /// What a plan gets when it names no model.
        default_model: ModelFields,
        providers: Vec<ProviderOption>,
        channels: Vec<ChannelOption>,
        default_deliver: Vec<String>,
        mcp_servers: Vec<String>,
        policy_defaults: Policy,
        source_binding_id: Option<ThreadId>,
        binding_targets: Vec<ThreadView>,
        bindings_truncated: bool,
    }

    pub struct ProviderOption {
        name: String,
        kind: String,
        /// The variable that it was taken from, if it is not in the configuration.
        found_in: Option<String>,
        models: Vec<ModelOption>,
        models_truncated: bool,
    }

    pub struct ModelOption {
        name: String,
        /// Null where the provider does not say.
        efforts: Option<Vec<String>>,
        service_tiers: Option<Vec<String>>,
    }

    pub struct ChannelOption {
        name: String,
        kind: String,
        /// What `chat_id` may be, the default first.
        chats: Vec<String>,
    }

    pub struct ToolsReply {
        tools: Vec<ToolOption>,
        missing_servers: Vec<MissingServer>,
    }

    pub struct ToolOption {
        name: String,
        description: String,
        class: ToolClass,
        needs_approval: bool,
        input_schema: Value,
    }
}

impl Operation for Options {
    type Reply = OptionsReply;
    const INFO: Info = Info::read("Options", Access::READ);
    const ROUTES: &[Route<Self>] = &[Route::new(Get, "/v1/options", "options", options)
        .about("List the providers, models, projects, channels and threads to choose from")];
}

impl Operation for ListTools {
    type Reply = ToolsReply;
    const INFO: Info = Info::read("ListTools", Access::READ_SETTINGS).needs_daemon();
    const ROUTES: &[Route<Self>] = &[Route::new(Get, "/v1/tools", "list_tools", |given| Self {
        plan: given.word("plan_id", "By default, a plan with the usual settings"),
    })
    .about("List the tools that a run would be offered")];
}

fn options(given: &mut Arguments) -> Options {
    let about = "Filters `binding_targets` by id, project or chat";
    Options { binding_query: given.word("binding_query", about), quick: false }
}
