//! The model APIs: one [`Model`] for each configured provider.
//!
//! A call goes through the same steps in every dialect. `tool_set` and `history` bring the tools and
//! the conversation within the API's rules, the dialect's `request` writes them, `transport` sends
//! that, and the dialect's `reply` builds a `PartialReply` from the events that come back.

mod anthropic;
mod chat;
mod endpoint;
mod events;
mod fault;
mod history;
mod listing;
mod names;
mod partial_reply;
mod reset;
mod responses;
mod schema;
mod tool_set;
mod transport;

use std::sync::Arc;

use async_trait::async_trait;
use rota_core::ports::{Completion, ListedModel, Model, ModelFault, ModelRequest, Stop};

use anthropic::reply::AnthropicReply;
use chat::reply::ChatReply;
pub use endpoint::{Api, Endpoint};
use responses::reply::ResponsesReply;
use tool_set::WireToolsCache;
use transport::Transport;

/// Checks the endpoint's settings, and makes no request. `http` must not follow redirects, which
/// would take the key elsewhere, nor limit a request's total time.
///
/// An error starts with the name of the setting at fault, and never repeats its value.
pub fn connect(http: reqwest::Client, endpoint: Endpoint) -> Result<Arc<dyn Model>, String> {
    let transport = Transport::new(http, &endpoint)?;
    let tools_cache = WireToolsCache::default();
    Ok(Arc::new(Provider { name: endpoint.name, api: endpoint.api, transport, tools_cache }))
}

struct Provider {
    name: String,
    api: Api,
    transport: Transport,
    tools_cache: WireToolsCache,
}

#[async_trait]
impl Model for Provider {
    async fn complete(&self, request: ModelRequest<'_>) -> Result<Completion, ModelFault> {
        // The API is part of the origin because a provider can keep its name and change its kind.
        let origin = format!("{}:{}/{}", self.api.kind(), self.name, request.model);
        let tools = self.tools_cache.of(self.api, request.tools);
        let turns = history::turns(self.api, request.messages, &tools, &origin);
        let transport = &self.transport;
        let partial = match self.api {
            Api::OpenaiChat => {
                let body = chat::request::body(transport.host(), &request, &tools, &turns);
                transport.post::<ChatReply>("chat/completions", body, &request).await?
            }
            Api::OpenaiResponses => {
                let body = responses::request::body(&request, &tools, &turns);
                let mut partial =
                    transport.post::<ResponsesReply>("responses", body, &request).await?;
                // llama-server calls a reply completed even when it cut it off.
                let limit = u64::from(request.max_output_tokens);
                if partial.stop == Stop::Complete
                    && partial.tokens.is_some_and(|used| used.output == limit)
                {
                    partial.stop = Stop::Truncated;
                }
                partial
            }
            Api::Anthropic => {
                let (body, prefix) = anthropic::request::body(&request, &tools, &turns);
                let mut partial =
                    transport.post::<AnthropicReply>("messages", body, &request).await?;
                partial.native = partial.native.map(|content| prefix.seal(content));
                partial
            }
        };
        Ok(partial.into_completion(self.api, &tools, origin))
    }

    async fn list_models(&self) -> Result<Vec<ListedModel>, ModelFault> {
        listing::list(&self.transport, self.api).await
    }
}
