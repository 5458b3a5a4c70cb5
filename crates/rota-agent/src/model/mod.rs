//! The model APIs: one [`Model`] for each configured provider.
//!
//! A call goes through the same steps in every dialect. `offer` and `history` bring the tools and
//! the conversation within the API's rules, the dialect's `request` writes them, `transport` sends
//! that, and the dialect's `reply` folds the events that come back into a `draft`.

mod anthropic;
mod chat;
mod draft;
mod endpoint;
mod events;
mod fault;
mod history;
mod json;
mod listing;
mod offer;
mod reset;
mod responses;
mod schema;
mod spelling;
mod transport;

use std::sync::Arc;

use async_trait::async_trait;
use rota_core::ports::{Completion, ListedModel, Model, ModelFault, ModelRequest};

pub use endpoint::{Api, Endpoint};
use offer::LastOffer;
use transport::Transport;

/// Checks the endpoint's settings, and makes no request. `http` must not follow redirects, which
/// would take the key elsewhere, nor limit a request's total time.
///
/// An error starts with the name of the setting at fault, and never repeats its value.
pub fn connect(http: reqwest::Client, endpoint: Endpoint) -> Result<Arc<dyn Model>, String> {
    let transport = Transport::new(http, &endpoint)?;
    let last_offer = LastOffer::default();
    Ok(Arc::new(Provider { name: endpoint.name, api: endpoint.api, transport, last_offer }))
}

struct Provider {
    name: String,
    api: Api,
    transport: Transport,
    last_offer: LastOffer,
}

#[async_trait]
impl Model for Provider {
    async fn complete(&self, request: ModelRequest<'_>) -> Result<Completion, ModelFault> {
        // The API is part of the origin because a provider can keep its name and change its kind.
        let origin = format!("{}:{}/{}", self.api.kind(), self.name, request.model);
        let offer = self.last_offer.of(self.api, request.tools);
        let turns = history::turns(self.api, request.messages, &offer, &origin);
        let draft = match self.api {
            Api::OpenaiChat => chat::ask(&self.transport, &request, &offer, &turns).await,
            Api::OpenaiResponses => responses::ask(&self.transport, &request, &offer, &turns).await,
            Api::Anthropic => anthropic::ask(&self.transport, &request, &offer, &turns).await,
        }?;
        Ok(draft.into_completion(self.api, &offer, origin))
    }

    async fn list_models(&self) -> Result<Vec<ListedModel>, ModelFault> {
        listing::list(&self.transport, self.api).await
    }
}
