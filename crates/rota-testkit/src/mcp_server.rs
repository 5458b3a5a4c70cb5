//! An MCP server on loopback HTTP that keeps a ledger of the calls that reach it.
//!
//! It is written from the protocol and not with rmcp, so that it cannot share the client's faults.
//!
//! | Tool | What it does |
//! |---|---|
//! | `read` | Says `read`. Hints that it changes nothing |
//! | `write` | Says `wrote`. Gives no hint, so it is unsafe |
//! | `hold` | Says `released` once [`McpServer::release`] is called |
//! | `fail` | Reports an error of its own, `failed` |
//! | `image` | Returns a PNG |
//! | `structured` | Returns its arguments as structured content; its output schema wants a number `n` |
//! | `sample` | Asks for a model's reply to `Say hello`, and says `sampled: ` and its text |
//! | `ask` | Asks `What is your name?` for `{"name": …}`, and says `hello ` and the name, or `declined` |
//! | `vanish` | Ends its response with no answer |
//! | `raw` | Answers with the `result` or `error` in its arguments, or their HTTP `status` and `body` |
//!
//! Any tool holds first if given `"hold": true`, and begins with an event id if given
//! `"resumable": true`. In the old era `"aside": true` makes `sample` and `ask` use the session's
//! own stream, where a request shows no sign of its call.

mod rpc;
mod tools;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::HeaderMap;
use serde_json::Value;
use tokio::sync::{mpsc, watch};

use crate::http::Loopback;

/// Only a test that has already failed waits this long.
const GIVE_UP: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// 2025-11-25: sessions, and requests in mid-call.
    Old,
    /// 2026-07-28: no sessions, and `input_required` results.
    New,
}

/// One `tools/call`, as it arrived.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
    /// Whether it brought the answers to an `input_required` result.
    pub resumed: bool,
}

/// One message from a client.
#[derive(Clone, Debug)]
pub struct Received {
    pub headers: HeaderMap,
    pub message: Value,
}

/// Stops listening when dropped.
pub struct McpServer {
    loopback: Loopback,
    shared: Arc<Shared>,
}

struct Shared {
    era: Era,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    received: Vec<Received>,
    calls: Vec<Call>,
    cancels: usize,
    released: bool,
    sessions: BTreeSet<String>,
    /// The streams on which clients hear what belongs to no call, with a session or request id.
    listeners: Vec<(Value, mpsc::Sender<Value>)>,
    /// Clients' answers to the server's requests, by id.
    answers: BTreeMap<String, Value>,
    added_tools: Vec<String>,
    bearer: Option<String>,
    serial: u64,
}

impl McpServer {
    /// A server of the new era.
    pub async fn start() -> Self {
        Self::start_in(Era::New).await
    }

    pub async fn start_in(era: Era) -> Self {
        Self::start_beside(era, Router::new()).await
    }

    /// Also serves `routes`, such as those of an authorization server.
    pub async fn start_beside(era: Era, routes: Router) -> Self {
        let shared = Arc::new(Shared { era, state: watch::Sender::default() });
        let loopback = Loopback::serve(routes.merge(rpc::routes(shared.clone()))).await;
        Self { loopback, shared }
    }

    pub fn url(&self) -> String {
        format!("{}/mcp", self.loopback.origin())
    }

    /// Every call so far, oldest first.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.state.borrow().calls.clone()
    }

    /// How often `tool` was started.
    pub fn count(&self, tool: &str) -> usize {
        self.calls().iter().filter(|call| call.tool == tool && !call.resumed).count()
    }

    /// Every message with this `method`, even those that were turned away.
    pub fn received(&self, method: &str) -> Vec<Received> {
        let state = self.shared.state.borrow();
        state.received.iter().filter(|it| it.message["method"] == method).cloned().collect()
    }

    pub async fn wait_for_calls(&self, n: usize) -> Vec<Call> {
        self.wait("calls", |state| state.calls.len() >= n).await;
        self.calls()
    }

    /// Waits until `n` calls were cancelled, in the way of the server's era.
    pub async fn wait_for_cancels(&self, n: usize) {
        self.wait("cancellations", |state| state.cancels >= n).await;
    }

    /// Waits until a client listens for what belongs to no call.
    pub async fn wait_for_listener(&self) {
        self.wait("listener", |state| state.listeners.iter().any(|(_, to)| !to.is_closed())).await;
    }

    /// Lets every held call go on, now and from now on.
    pub fn release(&self) {
        self.shared.change(|state| state.released = true);
    }

    /// Forgets all sessions, as a restart would.
    pub fn forget_sessions(&self) {
        self.shared.change(|state| state.sessions.clear());
    }

    /// From now on turns away any request that lacks this bearer token.
    pub fn require_bearer(&self, token: &str) {
        self.shared.change(|state| state.bearer = Some(token.into()));
    }

    /// Lists one more tool, and tells those who listen.
    pub fn add_tool(&self, name: &str) {
        self.shared.change(|state| state.added_tools.push(name.into()));
        rpc::announce_new_tools(&self.shared);
    }

    async fn wait(&self, what: &str, until: impl FnMut(&State) -> bool) {
        let waited = tokio::time::timeout(GIVE_UP, self.shared.until(until)).await;
        assert!(waited.is_ok(), "the MCP server never saw the awaited {what}");
    }
}

impl Shared {
    fn change(&self, change: impl FnOnce(&mut State)) {
        self.state.send_modify(change);
    }

    async fn until(&self, condition: impl FnMut(&State) -> bool) {
        drop(self.state.subscribe().wait_for(condition).await);
    }

    fn new_id(&self) -> String {
        let mut id = String::new();
        self.change(|state| {
            state.serial += 1;
            id = format!("id-{}", state.serial);
        });
        id
    }
}
