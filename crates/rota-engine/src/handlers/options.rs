//! What a caller may choose from, and which tools a plan's runs would get.

use std::time::Duration;

use rota_api::Result;
use rota_api::ops::{
    ChannelOption, ListThreads, ListTools, ModelOption, Options, OptionsReply, PlanReply,
    ProviderOption, ToolOption, ToolsReply,
};
use rota_core::access::tool_set::ToolRights;
use rota_core::base::text::listed;
use rota_core::conversation::builtin::Builtin;
use rota_core::define::ModelResolver;
use rota_core::plan::{ModelFields, Permission, Policy, RunAs, ToolFilter};
use rota_core::run::coding;
use rota_core::settings::Provider;
use rota_schedule::Zone;

use super::{ActiveRequest, Handlers, RequestContext, lookup, threads, view};
use crate::discovery::{SERVER_TIMEOUT, ToolDiscovery};

/// A router serves hundreds of models, which would swamp the agent that asks.
const MOST_MODELS: usize = 60;

const MOST_CHAT_TOOLS: usize = 128;

/// Saving a plan does not wait long for a server, only to word a warning.
const WARNING_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) fn register(handlers: &mut Handlers) {
    handlers.async_read(list_options);
    handlers.async_read(list_tools);
}

async fn list_options(mut request: ActiveRequest, op: Options) -> Result<OptionsReply> {
    request.setup = request.engine.listings.of_apis(request.setup.clone()).await;
    if !op.quick {
        request.list_agents(None).await;
    }
    request.read(|cx| options(cx, op)).await
}

async fn list_tools(request: ActiveRequest, op: ListTools) -> Result<ToolsReply> {
    let ToolDiscovery { tool_set, missing, .. } =
        request.discovery(op.plan, SERVER_TIMEOUT).await?;
    let tools = tool_set.iter().map(|(spec, tool_rules)| ToolOption {
        name: spec.name.clone(),
        description: spec.description.clone(),
        class: tool_rules.class,
        needs_approval: tool_rules.needs_approval,
        input_schema: spec.input_schema.clone().into(),
    });
    Ok(ToolsReply { tools: tools.collect(), missing_servers: missing })
}

impl ActiveRequest {
    /// Adds to the reply for a saved plan which of its tools will wait for a person, and which
    /// seem misspelt.
    pub(super) async fn warn_of_approvals(&self, reply: &mut PlanReply) {
        if reply.plan.summary.run_as != RunAs::Agent {
            return;
        }
        let plan = Some(reply.plan.summary.plan_id.to_string());
        let Ok(ToolDiscovery { tool_set, missing, idle_globs, .. }) =
            self.discovery(plan, WARNING_TIMEOUT).await
        else {
            return;
        };
        let waiting = tool_set.iter().filter(|(_, tool_rules)| tool_rules.needs_approval);
        let waiting = listed(waiting.map(|(tool, _)| match tool.name.parse() {
            Ok(Builtin::RunCommand) => format!("{} (unless the command only reads)", tool.name),
            _ => tool.name.clone(),
        }));
        let warnings = &mut reply.warnings;
        if tool_set.iter().any(|(_, tool_rules)| tool_rules.needs_approval) {
            warnings.push(format!("These tools will wait for a person's approval: {waiting}."));
        }
        warnings.extend(idle_globs.iter().map(|place| place + 1).map(|entry| {
            format!("Entry {entry} of tools matches none of its server's tools; `rota tools` lists them.")
        }));
        let count = tool_set.specs().len();
        if count > MOST_CHAT_TOOLS {
            warnings.push(format!(
                "The plan offers {count} tools, and the Chat Completions API at OpenAI and Groq \
                 takes at most {MOST_CHAT_TOOLS}. Narrow its tools."
            ));
        }
        if !missing.is_empty() {
            warnings.push(format!(
                "These MCP servers have not answered yet, so it is not known which of their tools \
                 will wait for approval: {}. `rota tools` shows it.",
                listed(missing.iter().map(|missing| &missing.server))
            ));
        }
    }

    async fn discovery(&self, plan: Option<String>, timeout: Duration) -> Result<ToolDiscovery> {
        let plan = self.read(move |cx| {
            let Some(given) = plan else { return Ok(None) };
            let plan = lookup::plan(cx.tx, &given)?;
            let approved = cx.tx.memory(&plan.id)?.approved_tools;
            Ok(Some((view::model_in_effect(cx, &plan)?, approved, plan.spec)))
        });
        let (plan, settings) = (plan.await?, &self.setup.settings);
        let (permission, filter) = (Permission::default(), &ToolFilter::default());
        let can_search = settings.has_search_service
            || settings.providers.values().any(|it| it.search.is_some());
        let mut rights = ToolRights { can_search, ..ToolRights::plain(permission, filter, &[]) };
        if let Some((model, approved, spec)) = &plan {
            if spec.agent().is_none() {
                return Ok(ToolDiscovery::default());
            }
            let can_search = settings.can_search(model.as_ref(), spec);
            rights = ToolRights { can_search, ..ToolRights::of(spec, settings, approved) };
            if model.as_ref().is_some_and(|model| settings.agent_kind(&model.provider).is_some()) {
                let tool_set = coding::tool_set(rights, rota_api::tool::manage_spec);
                return Ok(ToolDiscovery { tool_set, ..ToolDiscovery::default() });
            }
        }
        Ok(ToolDiscovery::gather(&*self.engine.ports.tools, settings, rights, timeout).await)
    }
}

fn options(cx: &mut RequestContext, op: Options) -> Result<OptionsReply> {
    let RequestContext { settings, actor, now, .. } = *cx;
    let project = settings.project(&actor.project).unwrap_or_default();
    let inherited = actor.thread.as_ref().and_then(|thread| thread.model.clone());
    let default_model =
        ModelResolver { settings, project: &project }.choose(&ModelFields::default(), inherited);
    let providers = settings.providers.iter().filter(|(name, _)| project.allows(name));
    let channels = settings.channels.iter();
    let mut projects: Vec<_> = settings
        .project_names()
        .filter(|name| actor.may_name(name) && settings.project(name).is_some_and(|p| p.enabled))
        .map(str::to_owned)
        .collect();
    if !projects.contains(&actor.project) {
        projects.insert(0, actor.project.clone());
    }
    let query = ListThreads { query: op.binding_query, limit: Some(10), ..ListThreads::default() };
    let targets = threads::list(cx, query)?;
    let whole_second = jiff::Timestamp::from_second(now.as_second()).unwrap_or(now);
    let bindable = match &actor.thread {
        Some(own) if own.conversation.is_some() || cx.tx.thread(&own.id)?.is_some() => Some(own),
        _ => None,
    };
    Ok(OptionsReply {
        now: whole_second,
        local_time: settings.zone.clone().unwrap_or_else(Zone::utc).local(whole_second),
        timezone: settings.zone.as_ref().map(|zone| zone.name().into()),
        max_permission: actor.max_permission,
        project: actor.project.clone(),
        projects,
        default_model: default_model.ok().into(),
        providers: providers.map(|(name, provider)| provider_option(name, provider)).collect(),
        channels: channels
            .map(|(name, kind)| ChannelOption {
                name: name.clone(),
                kind: kind.clone(),
                chats: settings.chat_targets.of(name).iter().map(|chat| chat.id.clone()).collect(),
            })
            .collect(),
        default_deliver: settings.default_deliver.clone(),
        mcp_servers: settings.servers.keys().cloned().collect(),
        policy_defaults: Policy::default_for(RunAs::Agent),
        source_binding_id: bindable.map(|thread| thread.id.clone()),
        binding_targets: targets.threads,
        bindings_truncated: targets.next_cursor.is_some(),
    })
}

fn provider_option(name: &str, provider: &Provider) -> ProviderOption {
    let models = provider.models.iter().take(MOST_MODELS).map(|(name, info)| ModelOption {
        name: name.clone(),
        efforts: info.efforts.clone(),
        service_tiers: info.service_tiers.clone(),
    });
    ProviderOption {
        name: name.into(),
        kind: provider.kind.clone(),
        found_in: provider.found_in.clone(),
        models: models.collect(),
        models_truncated: provider.models.len() > MOST_MODELS,
    }
}
