//! What rota tells a server about itself, and how it answers a legacy server's requests.

use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientResult, CustomResult, ErrorCode, Implementation,
    ProtocolVersion, ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};
use rota_core::ports::{Answer, InputRequest};
use serde_json::json;
use tokio::sync::oneshot;

use super::input_requests::{self, Unsupported};
use super::open_calls::{Owner, PendingRequest};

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
        let input =
            input_requests::read(&json!(request), self.sampling).map_err(|unsupported| {
                let code = match unsupported {
                    Unsupported::Sampling | Unsupported::Method => ErrorCode::METHOD_NOT_FOUND,
                    Unsupported::Malformed => ErrorCode::INVALID_PARAMS,
                };
                ErrorData::new(code, unsupported.to_string(), None)
            })?;
        let is_sample = matches!(input, InputRequest::Sample { .. });
        match ask_owner(input, &context).await.unwrap_or(Answer::Declined) {
            Answer::Declined if is_sample => {
                Err(ErrorData::new(REJECTED, "the request for sampling was declined", None))
            }
            answer => Ok(ClientResult::CustomResult(CustomResult(input_requests::write(&answer)))),
        }
    }

    /// The transport has already taken note of those that matter.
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

async fn ask_owner(input: InputRequest, context: &RequestContext<RoleClient>) -> Option<Answer> {
    let Owner(requests) = context.extensions.get()?;
    let (reply, answer) = oneshot::channel();
    requests.try_send(PendingRequest { input, reply }).ok()?;
    context.ct.run_until_cancelled(answer).await?.ok()
}
