use std::sync::{Arc, LazyLock};

use axum::http::request::Parts;
use rmcp::model::{
    self, CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, DiscoverResult,
    Implementation, InitializeRequestParams, InitializeResult, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use rota_api::tool::{self, Tool};
use rota_api::{BearerText, Caller, Code, Error, Identity, envelope};
use rota_core::conversation::ToolSpec;

use super::{Local, context};
use crate::deadline::Deadline;

/// The tools are the same for everyone, and change only with the binary.
const CACHE_MS: u64 = 3_600_000;

static TOOLS: LazyLock<[model::Tool; 2]> = LazyLock::new(|| {
    let manage = ToolAnnotations::with_title("Schedule work").read_only(false).open_world(true);
    let view = ToolAnnotations::with_title("Read plans and runs").read_only(true).open_world(false);
    [(tool::manage_spec(), manage), (tool::view_spec(), view)]
        .map(|(spec, annotations)| listing(spec).with_annotations(annotations))
});

pub(super) fn listing(spec: ToolSpec) -> model::Tool {
    let schema = spec.input_schema.as_object().cloned().unwrap_or_default();
    model::Tool::new(spec.name, spec.description, schema)
}

#[derive(Clone)]
pub struct Handler {
    service: Deadline,
    /// `None` over HTTP.
    local: Option<Arc<Local>>,
}

impl Handler {
    pub fn new(service: Deadline, local: Option<Local>) -> Self {
        Self { service, local: local.map(Arc::new) }
    }

    fn caller(&self, request: &RequestContext<RoleServer>) -> rota_api::Result<Caller> {
        let reported = context::Reported::read(&request.meta)?;
        if let Some(local) = &self.local {
            return Ok(reported.local_caller(local));
        }
        let http = request.extensions.get::<Parts>();
        match http.and_then(|http| http.extensions.get::<BearerText>()) {
            Some(token) => Ok(reported.caller(Identity::RemoteAgent(token.clone()))),
            None => Err(Error::new(Code::Unauthorized, "send `Authorization: Bearer TOKEN`")),
        }
    }
}

/// The handshake of the 2025 revisions.
pub(super) fn negotiate(
    server: &impl ServerHandler,
    mut request: InitializeRequestParams,
    context: &RequestContext<RoleServer>,
) -> Result<InitializeResult, ErrorData> {
    let agreed = server.negotiate_initialize(&request)?;
    // Later results take the shape of the version agreed, which may not be the one asked for.
    request.protocol_version = agreed.protocol_version.clone();
    context.peer.set_peer_info(request);
    Ok(agreed)
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("rota", env!("CARGO_PKG_VERSION")))
            .with_instructions(tool::INSTRUCTIONS)
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        negotiate(self, request, &context)
    }

    async fn discover(&self, _: RequestContext<RoleServer>) -> Result<DiscoverResult, ErrorData> {
        let versions = self.supported_protocol_versions().into_owned();
        let found = DiscoverResult::from_server_info(versions, self.get_info());
        Ok(found.with_ttl_ms(CACHE_MS).with_cache_scope(CacheScope::Public))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = ListToolsResult::with_all_items(TOOLS.to_vec());
        Ok(tools.with_ttl_ms(CACHE_MS).with_cache_scope(CacheScope::Public))
    }

    fn get_tool(&self, name: &str) -> Option<model::Tool> {
        TOOLS.iter().find(|tool| tool.name == name).cloned()
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = Tool::ALL.iter().find(|tool| tool.as_str() == request.name) else {
            let message = "unknown tool; the tools are cron_manage and cron_view";
            return Err(ErrorData::invalid_params(message, None));
        };
        let arguments = request.arguments.unwrap_or_default();
        let result = match self.caller(&context) {
            Ok(caller) => tool::call(&self.service, caller, *tool, arguments).await,
            Err(error) => envelope(Err(error)),
        };
        Ok(if result["ok"] == true {
            CallToolResult::structured(result).into()
        } else {
            CallToolResult::structured_error(result).into()
        })
    }
}
