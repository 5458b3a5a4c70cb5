//! Watches a transport's messages go by.
//!
//! rmcp hands each message to a task of its own, which loses their order. Whatever depends on
//! what came first is therefore settled here.

use std::any::Any;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, GetExtensions, JsonRpcMessage, ServerJsonRpcMessage, ServerNotification,
    ServerRequest,
};
use rmcp::service::InboundStreamOrigin;
use rmcp::transport::Transport;
use tokio_util::sync::CancellationToken;

use super::open_calls::{CallKey, OpenCalls};

/// What the transport has observed of its connection.
#[derive(Default)]
pub(super) struct ConnectionState {
    pub open_calls: OpenCalls,
    pub retired: CancellationToken,
    tools_version: AtomicU64,
}

impl ConnectionState {
    /// Changes whenever the list of tools may have.
    pub fn tools_version(&self) -> u64 {
        self.tools_version.load(Ordering::SeqCst)
    }

    pub fn invalidate_tools(&self) {
        self.tools_version.fetch_add(1, Ordering::SeqCst);
    }
}

pub(super) struct ObservedTransport<T> {
    transport: T,
    state: Arc<ConnectionState>,
    _process: Box<dyn Send>,
}

impl<T> ObservedTransport<T> {
    /// `process` is kept until the transport has closed.
    pub fn new(transport: T, state: Arc<ConnectionState>, process: impl Send + 'static) -> Self {
        Self { transport, state, _process: Box::new(process) }
    }

    pub fn state(&self) -> Arc<ConnectionState> {
        self.state.clone()
    }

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
                    self.state.invalidate_tools();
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
