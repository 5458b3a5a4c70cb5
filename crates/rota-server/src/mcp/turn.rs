//! The MCP server that gives a coding agent rota's tools for one turn of one run.

use std::sync::Arc;

use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    InitializeRequestParams, InitializeResult, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use rota_api::ops::{CallTurnTool, TurnTools};
use rota_api::{BearerText, Identity, Service, ask};
use rota_core::conversation::ToolOutput;
use rota_core::run::coding::RUN_SERVER;

use super::handler;

pub(super) struct TurnHandler {
    pub service: Arc<dyn Service>,
    pub token: BearerText,
}

impl ServerHandler for TurnHandler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(RUN_SERVER, env!("CARGO_PKG_VERSION")))
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        handler::negotiate(self, request, &context)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let op = TurnTools { token: self.token.clone() };
        let offered = ask(&*self.service, Identity::LocalAgent.into(), op).await;
        let offered = offered.map_err(|error| ErrorData::internal_error(error.message, None))?;
        let tools = offered.tools.into_iter().map(handler::listing);
        // Each run has its own.
        let tools = ListToolsResult::with_all_items(tools.collect());
        Ok(tools.with_ttl_ms(0).with_cache_scope(model::CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default().into();
        let op = CallTurnTool { token: self.token.clone(), tool: request.name.into(), arguments };
        let reply = ask(&*self.service, Identity::LocalAgent.into(), op).await;
        let output = reply.map_or_else(|error| ToolOutput::error(error.message), |it| it.output);
        let content = vec![ContentBlock::text(output.to_text())];
        let result = if output.is_error { CallToolResult::error } else { CallToolResult::success };
        Ok(result(content).into())
    }
}
