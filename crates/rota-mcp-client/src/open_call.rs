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

use super::connection::{CallPermit, Connection};
use super::fault::Fault;
use super::open_calls::{CallKey, PendingRequest};
use super::rounds;

/// How long a cancellation may keep its connection from closing.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct OpenCall {
    connection: Arc<Connection>,
    call_key: CallKey,
    requests: mpsc::Receiver<PendingRequest>,
    /// Set while the server may be at work on the call.
    request: Option<RequestHandle<RoleClient>>,
}

pub(super) enum Step {
    Ended(CallOutcome),
    Asked(PendingRequest),
}

impl OpenCall {
    pub async fn send(permit: CallPermit, params: CallToolRequestParams) -> Result<Self, Fault> {
        let CallPermit { connection, exclusive } = permit;
        let (call_key, requests) = connection.state.open_calls.open(exclusive);
        let mut call = Self { connection, call_key, requests, request: None };
        let mut request = CallToolRequest::new(params);
        request.extensions.insert(call_key);
        let (request, options) = (ClientRequest::from(request), PeerRequestOptions::no_options());
        let queued = call.connection.service.send_cancellable_request(request, options).await;
        call.request = Some(queued.map_err(|_| Fault::Closed)?);
        Ok(call)
    }

    pub async fn next(&mut self) -> Result<Step, Fault> {
        let request = self.request.as_mut().ok_or(Fault::CallExpired)?;
        let answer = loop {
            tokio::select! {
                biased;
                answer = &mut request.rx => break answer,
                Some(pending) = self.requests.recv() => {
                    // The server may have stopped waiting while its request was queued.
                    if !pending.reply.is_closed() {
                        return Ok(Step::Asked(pending));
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
                return rounds::outcome(json!(result), self.connection.service.service().sampling);
            }
            Err(error) => error,
        };
        // Some servers report an expired session as the error of whatever was asked.
        self.connection.require_probe();
        if let ServiceError::McpError(error) = error {
            self.request = None;
            let text = format!("{} (JSON-RPC error {})", error.message, error.code.0);
            return Ok(CallOutcome::Done(ToolOutput::error(text)));
        }
        let unsent = self.connection.state.open_calls.is_unsent(self.call_key);
        let fault = if unsent { Fault::Closed } else { Fault::from(error) };
        if fault.never_reached_tool() {
            self.request = None;
        }
        Err(fault)
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        let open_calls = &self.connection.state.open_calls;
        if let Some(request) = self.request.take().filter(|_| open_calls.is_open(self.call_key)) {
            // This comes before the permit is released, so that the next call gets none of this one's requests.
            self.connection.note_abandoned_call();
            let connection = self.connection.clone();
            if let Ok(runtime) = Handle::try_current() {
                runtime.spawn(async move {
                    // A server that cannot be told has gone anyway.
                    let _ = timeout(CANCEL_TIMEOUT, request.cancel(None)).await;
                    drop(connection);
                });
            }
        }
        open_calls.close(self.call_key);
    }
}
