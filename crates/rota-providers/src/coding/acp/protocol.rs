//! A turn in the Agent Client Protocol.

use std::collections::HashMap;

use rota_core::base::{Tokens, Usd};
use rota_core::ports::AgentFaultKind;
use rota_core::run::coding::RUN_SERVER;
use serde_json::{Value, json};

use crate::coding::process::{Outbox, Rpc};
use crate::coding::turn::{Protocol, TurnEvents};
use crate::json::{count, items, text};

/// A message that grows past this is passed on in parts.
const MAX_MESSAGE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Acp {
    session: String,
    /// A session's cost adds up across turns, so it is this turn's only in a new session.
    is_new: bool,
    /// The id of the prompt that is under way.
    prompt: Option<u64>,
    /// ACP cannot steer, so further input is the next prompt.
    unsent: Vec<String>,
    message: String,
    /// Unfinished calls. A request for permission may name one by its id alone.
    calls: HashMap<String, Value>,
    /// Each open request's id and options.
    asked: HashMap<String, (Value, Value)>,
    has_system_error: bool,
}

impl Acp {
    pub fn new(session: &str, is_new: bool) -> Self {
        Self { session: session.into(), is_new, ..Self::default() }
    }

    fn prompt_if_idle(&mut self, outbox: &mut Outbox) {
        if self.prompt.is_none() && !self.unsent.is_empty() {
            let prompt =
                json!([{"type": "text", "text": std::mem::take(&mut self.unsent).join("\n\n")}]);
            let params = json!({"sessionId": self.session, "prompt": prompt});
            self.prompt = Some(outbox.request("session/prompt", params));
        }
    }

    fn handle_update(&mut self, update: &Value, events: &mut TurnEvents) {
        self.has_system_error |= is_system_error(update);
        let id = text(&update["toolCallId"]);
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" => {
                self.message += text(&update["content"]["text"]);
                if self.message.len() > MAX_MESSAGE_BYTES {
                    events.said(&std::mem::take(&mut self.message));
                }
            }
            kind @ ("tool_call" | "tool_call_update") => {
                if kind == "tool_call" {
                    events.said(&std::mem::take(&mut self.message));
                    events.called(id, tool(update), arguments(update));
                    self.calls.insert(id.into(), update.clone());
                }
                if let status @ ("completed" | "failed") = text(&update["status"]) {
                    self.calls.remove(id);
                    let parts = items(&update["content"])
                        .iter()
                        .filter_map(|p| p["content"]["text"].as_str());
                    let said = parts.collect::<Vec<_>>().join("\n");
                    events
                        .returned(if said.is_empty() { status } else { &said }, status == "failed");
                }
            }
            "usage_update" if self.is_new && update["cost"]["currency"] == "USD" => {
                events.used.cost_usd =
                    update["cost"]["amount"].as_f64().and_then(Usd::from_dollars);
                events.report_usage(events.used.clone());
            }
            _ => {}
        }
    }

    fn asks(&mut self, id: &Value, params: &Value, outbox: &mut Outbox, events: &mut TurnEvents) {
        let given = &params["toolCall"];
        let known = self.calls.get(text(&given["toolCallId"]));
        let fields = known.into_iter().chain([given]).filter_map(Value::as_object).flatten();
        let call: Value =
            fields.filter(|(_, value)| !value.is_null()).map(|(k, v)| (k, v.clone())).collect();
        let key = id.to_string();
        self.asked.insert(key.clone(), (id.clone(), params["options"].clone()));
        if is_for_the_run(&call) {
            self.answer(&key, true, outbox);
        } else {
            events.asks(&key, tool(&call), arguments(&call));
        }
    }

    fn ended(&mut self, result: &Value, events: &mut TurnEvents) {
        let usage = &result["usage"];
        if usage.is_object() {
            let output =
                count(&usage["outputTokens"]).saturating_add(count(&usage["thoughtTokens"]));
            // Agents differ on whether `inputTokens` includes what was cached.
            let input = count(&usage["totalTokens"])
                .saturating_sub(output)
                .max(count(&usage["inputTokens"]));
            let (cached, cache_write) =
                (count(&usage["cachedReadTokens"]), count(&usage["cachedWriteTokens"]));
            events.spent(Tokens { input, cached, cache_write, output });
        }
        if let [only] = items(&result["_meta"]["quota"]["model_usage"]) {
            events.used.model =
                only["model"].as_str().map(String::from).or(events.used.model.take());
        }
        let message = std::mem::take(&mut self.message);
        if self.has_system_error || is_system_error(result) {
            return events.reported(AgentFaultKind::Failed, &format!("a system error. {message}"));
        }
        events.said(&message);
        match text(&result["stopReason"]) {
            "end_turn" => {}
            other => {
                events.reported(AgentFaultKind::Failed, &format!("the turn stopped early: {other}"))
            }
        }
    }
}

impl Protocol for Acp {
    fn say(&mut self, text: &str, outbox: &mut Outbox) {
        self.unsent.push(text.into());
        self.prompt_if_idle(outbox);
    }

    fn handle_message(&mut self, message: &Value, outbox: &mut Outbox, events: &mut TurnEvents) {
        match Rpc::of(message) {
            Rpc::Reply { id, outcome } if id.is_some() && id == self.prompt => {
                self.prompt = None;
                match outcome {
                    Ok(result) => self.ended(result, events),
                    Err(error) => events.failed(super::read_error(&events.program, error)),
                }
                if !events.has_failed() {
                    self.prompt_if_idle(outbox);
                }
            }
            Rpc::Notification { method: "session/update", params } => {
                self.handle_update(&params["update"], events)
            }
            Rpc::Request { id, method: "session/request_permission", params } => {
                self.asks(id, params, outbox, events)
            }
            Rpc::Request { id, .. } => outbox.refuse(id),
            Rpc::Reply { .. } | Rpc::Notification { .. } => {}
        }
    }

    fn answer(&mut self, call_id: &str, allow: bool, outbox: &mut Outbox) {
        let Some((id, options)) = self.asked.remove(call_id) else { return };
        // Never an `always`, which the agent would keep beyond this run.
        let wanted = if allow { "allow_once" } else { "reject_once" };
        let outcome = match items(&options).iter().find(|option| option["kind"] == wanted) {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        outbox.reply(&id, json!({"outcome": outcome}));
    }

    fn interrupt(&mut self, outbox: &mut Outbox) {
        self.unsent.clear();
        outbox.notify("session/cancel", json!({"sessionId": self.session}));
        for (id, _) in std::mem::take(&mut self.asked).values() {
            outbox.reply(id, json!({"outcome": {"outcome": "cancelled"}}));
        }
    }

    fn is_idle(&self) -> bool {
        self.prompt.is_none()
    }
}

/// codex-acp ends such a turn like any other.
fn is_system_error(message: &Value) -> bool {
    message["_meta"]["codex"]["threadStatus"]["type"] == "systemError"
}

/// ACP gives a call no name, only a kind and a title.
fn tool(call: &Value) -> &str {
    call["kind"].as_str().filter(|kind| *kind != "other").unwrap_or(text(&call["title"]))
}

fn arguments(call: &Value) -> Value {
    let says_something = |key: &&str| !call[key].is_null() && call[key] != json!([]);
    ["title", "rawInput", "content", "locations"]
        .into_iter()
        .filter(says_something)
        .map(|key| (key, call[key].clone()))
        .collect()
}

/// Whether the call is to one of the run's own tools, which rota judges when it gets the call.
fn is_for_the_run(call: &Value) -> bool {
    // A model writes the title of a command, so only the bare name of a tool counts.
    let own_name = tool(call).strip_prefix(&format!("mcp__{RUN_SERVER}__"));
    call["_meta"]["gemini-cli"]["mcp"]["server_name"] == RUN_SERVER
        || own_name.is_some_and(|name| name.chars().all(|c| c.is_ascii_lowercase() || c == '_'))
}
