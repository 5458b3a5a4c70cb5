//! What rota tells a server about itself, and how it answers an old-era server's requests.

use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientResult, CustomResult, ErrorCode, Implementation,
    ProtocolVersion, ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};
use rota_core::ports::{Answer, InputRequest};
use serde_json::json;
use tokio::sync::oneshot;

use super::needs::{self, Unmet};
use super::roster::{Ask, Owner};

/// The code that MCP gives to a request for sampling that was turned down.
const REJECTED: ErrorCode = ErrorCode(-1);

pub(super) struct Handler {
    pub sampling: bool,
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        if matches!(request, ServerRequest::PingRequest(_)) {
            return Ok(ClientResult::empty(()));
        }
        let need = needs::read(&json!(request), self.sampling).map_err(|unmet| {
            let code = match unmet {
                Unmet::Sampling | Unmet::Method => ErrorCode::METHOD_NOT_FOUND,
                Unmet::Form => ErrorCode::INVALID_PARAMS,
            };
            ErrorData::new(code, unmet.to_string(), None)
        })?;
        let is_sample = matches!(need, InputRequest::Sample { .. });
        match ask_owner(need, &context).await.unwrap_or(Answer::Declined) {
            Answer::Declined if is_sample => {
                Err(ErrorData::new(REJECTED, "the request for sampling was declined", None))
            }
            answer => Ok(ClientResult::CustomResult(CustomResult(needs::write(&answer)))),
        }
    }

    /// The wire has already taken note of those that matter.
    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        capabilities.elicitation.get_or_insert_default().form.get_or_insert_default();
        if self.sampling {
            capabilities.sampling.get_or_insert_default().tools.get_or_insert_default();
        }
        let rota = Implementation::new("rota", env!("CARGO_PKG_VERSION"));
        // Only the old handshake reads the version from here.
        ClientConfig::new(capabilities, rota)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

async fn ask_owner(need: InputRequest, context: &RequestContext<RoleClient>) -> Option<Answer> {
    let Owner(asks) = context.extensions.get()?;
    let (reply, answer) = oneshot::channel();
    asks.try_send(Ask { need, reply }).ok()?;
    context.ct.run_until_cancelled(answer).await?.ok()
}
