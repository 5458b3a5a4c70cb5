//! The coding agents' turns that are under way on this node, and how each reaches its driver.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rota_api::ops::{CallTurnTool, TurnToolReply, TurnTools, TurnToolsReply};
use rota_api::{BearerText, Code, Error, Result};
use rota_core::access::token;
use rota_core::base::{RunId, random};
use rota_core::budget::TurnCost;
use rota_core::conversation::{ToolCall, ToolOutput, ToolSpec};
use rota_core::ports::ProcessMatcher;
use tokio::sync::{mpsc, oneshot};

/// Further calls of one agent wait on their connections.
const QUEUED_CALLS: usize = 16;

/// A call to one of rota's tools, and where its result goes.
pub(crate) type Called = (ToolCall, oneshot::Sender<ToolOutput>);

/// By the hash of each turn's token. A token is never stored, so it ends with its turn.
#[derive(Clone, Default)]
pub(crate) struct Turns(Arc<Mutex<HashMap<String, Entry>>>);

#[derive(Clone)]
struct Entry {
    run: RunId,
    tools: Vec<ToolSpec>,
    calls: mpsc::Sender<Called>,
    matcher: Option<ProcessMatcher>,
    cost: TurnCost,
}

/// A driver's place among the turns, until it is dropped.
pub(crate) struct TurnRegistration {
    pub token: String,
    pub calls: mpsc::Receiver<Called>,
    turns: Turns,
}

impl Turns {
    pub fn register(&self, run: RunId, tools: Vec<ToolSpec>) -> TurnRegistration {
        let (token, (sender, calls)) = (random::text::<40>(), mpsc::channel(QUEUED_CALLS));
        let entry = Entry { run, tools, calls: sender, matcher: None, cost: TurnCost::default() };
        self.all().insert(token::hash(&token), entry);
        TurnRegistration { token, calls, turns: self.clone() }
    }

    pub fn costs(&self) -> Vec<TurnCost> {
        self.all().values().map(|entry| entry.cost.clone()).collect()
    }

    pub fn tools(&self, op: &TurnTools) -> Result<TurnToolsReply> {
        Ok(TurnToolsReply { tools: self.find(&op.token)?.tools })
    }

    pub async fn call(&self, op: CallTurnTool) -> Result<TurnToolReply> {
        let call = ToolCall { id: random::text::<12>(), tool: op.tool, arguments: op.arguments };
        let (result, output) = oneshot::channel();
        self.find(&op.token)?.calls.send((call, result)).await.map_err(|_| over())?;
        Ok(TurnToolReply { output: output.await.map_err(|_| over())? })
    }

    /// The run whose agent started this process, if one did.
    pub async fn run_of(&self, process: i32) -> Result<Option<RunId>> {
        let matchers: Vec<_> = self
            .all()
            .values()
            .filter_map(|it| Some((it.run.clone(), it.matcher.clone()?)))
            .collect();
        if matchers.is_empty() {
            return Ok(None);
        }
        let search = tokio::task::spawn_blocking(move || {
            for (run, holds) in matchers {
                if holds(process)? {
                    return Some(Some(run));
                }
            }
            Some(None)
        });
        let gone = || Error::new(Code::Unauthorized, "the process that connected has ended");
        search.await.ok().flatten().ok_or_else(gone)
    }

    fn find(&self, BearerText(text): &BearerText) -> Result<Entry> {
        self.all().get(&token::hash(text)).cloned().ok_or_else(over)
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn over() -> Error {
    Error::new(Code::Unauthorized, "the run that this token was made for is over")
}

impl TurnRegistration {
    pub fn set_cost(&self, cost: TurnCost) {
        if let Some(entry) = self.turns.all().get_mut(&token::hash(&self.token)) {
            entry.cost = cost;
        }
    }

    pub fn set_process_matcher(&self, matcher: ProcessMatcher) {
        if let Some(entry) = self.turns.all().get_mut(&token::hash(&self.token)) {
            entry.matcher = Some(matcher);
        }
    }
}

impl Drop for TurnRegistration {
    fn drop(&mut self) {
        self.turns.all().remove(&token::hash(&self.token));
    }
}
