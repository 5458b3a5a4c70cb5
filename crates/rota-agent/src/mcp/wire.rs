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

use super::roster::{Roster, Ticket};

/// What the wire has learnt about its connection.
#[derive(Default)]
pub(super) struct Signals {
    pub roster: Roster,
    pub retired: CancellationToken,
    edition: AtomicU64,
}

impl Signals {
    /// Changes whenever the list of tools may have.
    pub fn edition(&self) -> u64 {
        self.edition.load(Ordering::SeqCst)
    }

    pub fn outdate_tools(&self) {
        self.edition.fetch_add(1, Ordering::SeqCst);
    }
}

pub(super) struct Wire<T> {
    transport: T,
    signals: Arc<Signals>,
    _process: Box<dyn Send>,
}

impl<T> Wire<T> {
    /// `process` is kept until the transport has closed.
    pub fn new(transport: T, signals: Arc<Signals>, process: impl Send + 'static) -> Self {
        Self { transport, signals, _process: Box::new(process) }
    }

    pub fn signals(&self) -> Arc<Signals> {
        self.signals.clone()
    }

    /// Marks a server's request with the call that it belongs to, if that is beyond doubt.
    fn attribute(&self, request: &mut ServerRequest) {
        let roster = &self.signals.roster;
        let owner = match request.extensions().get::<InboundStreamOrigin>() {
            Some(InboundStreamOrigin::OutboundRequest(id)) => roster.owner_by_id(id),
            // No such request could ever be attributed on this connection again.
            _ if roster.has_stray() => return self.signals.retired.cancel(),
            _ => roster.sole_owner(),
        };
        if let Some(owner) = owner {
            request.extensions_mut().insert(owner);
        }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Wire<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(sent) = &message
            && let Some(ticket) = sent.request.extensions().get::<Ticket>()
        {
            self.signals.roster.note_sent(*ticket, sent.id.clone());
        }
        let (sending, signals) = (self.transport.send(message), self.signals.clone());
        async move {
            let sent = sending.await;
            // A pipe that has failed once is finished. HTTP's errors are of another type.
            if sent.as_ref().is_err_and(|error| (error as &dyn Any).is::<io::Error>()) {
                signals.retired.cancel();
            }
            sent
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let mut message = self.transport.receive().await;
        match &mut message {
            None => self.signals.retired.cancel(),
            // An error is left to its call, because rmcp makes some up when a stream breaks.
            Some(JsonRpcMessage::Error(_)) => {}
            Some(JsonRpcMessage::Response(response)) => {
                self.signals.roster.note_answered(&response.id);
            }
            Some(JsonRpcMessage::Request(asked)) => {
                if !matches!(asked.request, ServerRequest::PingRequest(_)) {
                    self.attribute(&mut asked.request);
                }
            }
            Some(JsonRpcMessage::Notification(told)) => {
                if matches!(told.notification, ServerNotification::ToolListChangedNotification(_)) {
                    self.signals.outdate_tools();
                }
            }
        }
        message
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        self.signals.retired.cancel();
        self.transport.close().await
    }
}
