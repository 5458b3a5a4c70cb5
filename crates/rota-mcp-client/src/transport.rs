//! Watches a transport's messages go by.
//!
//! rmcp hands each message to a task of its own, which loses their order. Whatever depends on
//! what came first is therefore settled here.

use std::any::Any;
use std::io;
use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, GetExtensions, JsonRpcMessage, ServerJsonRpcMessage, ServerNotification,
    ServerRequest,
};
use rmcp::service::InboundStreamOrigin;
use rmcp::transport::Transport;
use rota_exec::ServerGuard;
use tokio_util::sync::CancellationToken;

use super::open_calls::{CallKey, OpenCalls};
use super::tool_cache::ToolCache;

/// What the transport has observed of its connection.
#[derive(Default)]
pub(super) struct ConnectionState {
    pub open_calls: OpenCalls,
    pub retired: CancellationToken,
    pub tool_cache: ToolCache,
}

pub(super) struct ObservedTransport<T> {
    pub transport: T,
    pub state: Arc<ConnectionState>,
    /// Kept until the transport has closed.
    pub _process: Option<Arc<ServerGuard>>,
}

impl<T> ObservedTransport<T> {
    /// Marks a server's request with the call that it belongs to, if that is beyond doubt.
    fn attribute(&self, request: &mut ServerRequest) {
        let open_calls = &self.state.open_calls;
        let owner = match request.extensions().get::<InboundStreamOrigin>() {
            Some(InboundStreamOrigin::OutboundRequest(id)) => open_calls.owner_by_id(id),
            // No such request could ever be attributed on this connection again.
            _ if open_calls.has_abandoned() => return self.state.retired.cancel(),
            _ => open_calls.sole_owner(),
        };
        if let Some(owner) = owner {
            request.extensions_mut().insert(owner);
        }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for ObservedTransport<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(sent) = &message
            && let Some(call_key) = sent.request.extensions().get::<CallKey>()
        {
            self.state.open_calls.note_sent(*call_key, sent.id.clone());
        }
        let (sending, state) = (self.transport.send(message), self.state.clone());
        async move {
            let sent = sending.await;
            // A pipe that has failed once is finished. HTTP's errors are of another type.
            if sent.as_ref().is_err_and(|error| (error as &dyn Any).is::<io::Error>()) {
                state.retired.cancel();
            }
            sent
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let mut message = self.transport.receive().await;
        match &mut message {
            None => self.state.retired.cancel(),
            // An error is left to its call, because rmcp makes some up when a stream breaks.
            Some(JsonRpcMessage::Error(_)) => {}
            Some(JsonRpcMessage::Response(response)) => {
                self.state.open_calls.note_answered(&response.id);
            }
            Some(JsonRpcMessage::Request(asked)) => {
                if !matches!(asked.request, ServerRequest::PingRequest(_)) {
                    self.attribute(&mut asked.request);
                }
            }
            Some(JsonRpcMessage::Notification(told)) => {
                if matches!(told.notification, ServerNotification::ToolListChangedNotification(_)) {
                    self.state.tool_cache.invalidate();
                }
            }
        }
        message
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        self.state.retired.cancel();
        self.transport.close().await
    }
}
