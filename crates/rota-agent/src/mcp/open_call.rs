//! A call that has been sent and not yet answered. Dropping it cancels it.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest, ServerResult};
use rmcp::service::{PeerRequestOptions, RequestHandle, ServiceError};
use rota_core::conversation::ToolOutput;
use rota_core::ports::CallOutcome;
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use super::connection::{Connection, Turn};
use super::fault::Fault;
use super::roster::{Ask, Ticket};
use super::rounds;

/// How long a cancellation may keep its connection from closing.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct OpenCall {
    connection: Arc<Connection>,
    ticket: Ticket,
    asks: mpsc::Receiver<Ask>,
    /// Set while the server may be at work on the call.
    request: Option<RequestHandle<RoleClient>>,
}

pub(super) enum Step {
    Ended(CallOutcome),
    Asked(Ask),
}

impl OpenCall {
    pub async fn send(turn: Turn, params: CallToolRequestParams) -> Result<Self, Fault> {
        let Turn { connection, exclusive } = turn;
        let (ticket, asks) = connection.roster().open(exclusive);
        let mut call = Self { connection, ticket, asks, request: None };
        let mut request = CallToolRequest::new(params);
        request.extensions.insert(ticket);
        let (request, options) = (ClientRequest::from(request), PeerRequestOptions::no_options());
        let queued = call.connection.peer().send_cancellable_request(request, options).await;
        call.request = Some(queued.map_err(|_| Fault::Closed)?);
        Ok(call)
    }

    pub async fn next(&mut self) -> Result<Step, Fault> {
        let request = self.request.as_mut().ok_or(Fault::Forgotten)?;
        let answer = loop {
            tokio::select! {
                biased;
                answer = &mut request.rx => break answer,
                Some(ask) = self.asks.recv() => {
                    // The server may have tired of waiting while the ask was queued.
                    if !ask.reply.is_closed() {
                        return Ok(Step::Asked(ask));
                    }
                }
            }
        };
        self.settle(answer.unwrap_or(Err(ServiceError::TransportClosed))).map(Step::Ended)
    }

    fn settle(&mut self, answer: Result<ServerResult, ServiceError>) -> Result<CallOutcome, Fault> {
        let error = match answer {
            Ok(result) => {
                self.request = None;
                self.connection.succeeded_at(Instant::now());
                return rounds::outcome(json!(result), self.connection.may_sample());
            }
            Err(error) => error,
        };
        // Some servers report a lapsed session as the error of whatever was asked.
        self.connection.doubt();
        if let ServiceError::McpError(error) = error {
            self.request = None;
            let text = format!("{} (JSON-RPC error {})", error.message, error.code.0);
            return Ok(CallOutcome::Done(ToolOutput::error(text)));
        }
        let unsent = self.connection.roster().is_unsent(self.ticket);
        let fault = if unsent { Fault::Closed } else { Fault::from(error) };
        if fault.is_before_the_tool() {
            self.request = None;
        }
        Err(fault)
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        let roster = self.connection.roster();
        if let Some(request) = self.request.take().filter(|_| roster.is_open(self.ticket)) {
            // Before the turn passes on, lest the next call be asked what this one should be.
            self.connection.leave_stray();
            let connection = self.connection.clone();
            if let Ok(runtime) = Handle::try_current() {
                runtime.spawn(async move {
                    // A server that cannot be told is past caring.
                    let _ = timeout(CANCEL_TIMEOUT, request.cancel(None)).await;
                    drop(connection);
                });
            }
        }
        roster.close(self.ticket);
    }
}
