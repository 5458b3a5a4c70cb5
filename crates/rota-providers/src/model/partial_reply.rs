//! A reply as a dialect read it, and the rules that make it a [`Completion`].

use std::collections::HashSet;

use rota_core::base::Tokens;
use rota_core::conversation::{Native, Reply, ToolCall};
use rota_core::ports::{Completion, Stop};
use serde_json::{Map, Value};

use super::endpoint::Api;
use super::fault::TransportFailure;
use super::tool_set::WireTools;
use super::usage::ServedBy;

/// Builds a reply from a provider's answer. Errors in the answer never reach it.
pub(super) trait ReplyBuilder: Default + Send {
    /// Takes one event of a stream, ignoring kinds that it does not know.
    fn event(&mut self, event: &Value) -> Result<StreamState, TransportFailure>;

    /// Takes a reply that came whole.
    fn document(&mut self, document: &Value) -> Result<(), TransportFailure>;

    /// Whether an event of a stream holds something that the model wrote.
    fn is_output(event: &Value) -> bool;

    /// Takes the `[DONE]` that ends some streams.
    fn done(&mut self) {}

    /// `None` unless the provider marked the reply's end.
    fn finish(self) -> Option<PartialReply>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StreamState {
    Open,
    Ended,
}

pub(super) struct PartialReply {
    pub(super) text: String,
    pub(super) calls: Vec<PartialCall>,
    /// What the provider needs back beyond `text` and `calls`, if anything.
    pub(super) native: Option<Value>,
    pub(super) stop: Stop,
    pub(super) tokens: Option<Tokens>,
}

#[derive(Default)]
pub(super) struct PartialCall {
    /// May be empty or repeated.
    pub(super) id: String,
    pub(super) name: String,
    /// Meant to be a JSON object.
    pub(super) arguments: String,
}

impl PartialReply {
    pub(super) fn into_completion(
        self,
        api: Api,
        tools: &WireTools,
        origin: String,
        served_by: ServedBy,
    ) -> Completion {
        let Self { text, mut calls, mut native, stop, tokens } = self;
        // The calls of an unfinished reply may be half written, so none is let out to be run.
        if stop != Stop::Complete {
            (calls, native) = (Vec::new(), None);
        }
        let given: HashSet<String> = calls.iter().map(|call| call.id.clone()).collect();
        let mut spare = (1_u64..).map(|n| format!("call_{n}")).filter(|id| !given.contains(id));
        let mut seen = HashSet::new();
        let calls = calls.into_iter().map(|PartialCall { mut id, name, arguments }| {
            if id.is_empty() || !seen.insert(id.clone()) {
                id = spare.next().unwrap_or_default();
                // The native form would disagree with the id under which the result goes back.
                native.take_if(|_| api.native_holds_call_ids());
            }
            let (tool, arguments) = tools.to_own(&name, parse_arguments(arguments));
            ToolCall { id, tool, arguments }
        });
        let calls = calls.collect();
        let native = native.map(|blocks| Native { origin, blocks });
        Completion {
            reply: Reply { text, calls, native },
            stop,
            tokens: tokens.filter(|_| !served_by.is_mistyped),
            service_tier: served_by.tier,
            region: served_by.region,
            warnings: Vec::new(),
        }
    }
}

fn parse_arguments(text: String) -> Value {
    match serde_json::from_str(&text) {
        Ok(object @ Value::Object(_)) => object,
        // Models write either for a tool without parameters.
        _ if matches!(text.trim(), "" | "null") => Map::new().into(),
        _ => text.into(),
    }
}

/// Arguments as JSON text, which some servers send already parsed.
pub(super) fn arguments_text(arguments: &Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        parsed => parsed.to_string(),
    }
}
