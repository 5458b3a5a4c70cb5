//! The tools themselves.

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Call, Era, Shared, State, rpc};

pub(super) const NAMES: [&str; 10] =
    ["read", "write", "hold", "fail", "image", "structured", "sample", "ask", "vanish", "raw"];

/// One pixel.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

const REQUEST_STATE: &str = "where the tool left off";

pub(super) fn describe(name: &str) -> Value {
    let mut tool = json!({"name": name, "description": format!("The {name} tool"),
        "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}}});
    match name {
        "read" => tool["annotations"] = json!({"readOnlyHint": true}),
        "structured" => {
            tool["outputSchema"] = json!({"type": "object", "required": ["n"],
                "properties": {"n": {"type": "number"}}});
        }
        _ => {}
    }
    tool
}

/// One call in progress.
pub(super) struct Work<'a> {
    pub shared: &'a Shared,
    pub session: Value,
    pub message: &'a Value,
    pub call: Call,
    /// The call's own response.
    pub to: &'a mpsc::Sender<Value>,
}

impl Work<'_> {
    /// The message that answers the call, if any does.
    pub async fn run(&self) -> Option<Value> {
        let (id, arguments) = (&self.message["id"], &self.call.arguments);
        if arguments["resumable"] == true {
            drop(self.to.send(self.shared.new_id().into()).await);
        }
        if self.call.tool == "hold" || arguments["hold"] == true {
            self.shared.until(|state| state.released).await;
        }
        let result = match self.call.tool.as_str() {
            "read" => text("read"),
            "write" => text("wrote"),
            "hold" => text("released"),
            "fail" => json!({"content": [{"type": "text", "text": "failed"}], "isError": true}),
            "image" => {
                json!({"content": [{"type": "image", "mimeType": "image/png", "data": PNG}]})
            }
            "structured" => json!({"content": [], "structuredContent": arguments}),
            "sample" => self.sample().await,
            "ask" => self.ask().await,
            "vanish" => return None,
            "raw" if arguments["error"].is_null() => arguments["result"].clone(),
            "raw" => return Some(json!({"jsonrpc": "2.0", "id": id, "error": arguments["error"]})),
            _ => return Some(rpc::error(id, -32602, "Unknown tool")),
        };
        Some(rpc::answer(self.shared.era, id, result))
    }

    async fn sample(&self) -> Value {
        let message = json!({"role": "user", "content": {"type": "text", "text": "Say hello"}});
        let params = json!({"messages": [message], "maxTokens": 50});
        self.with_input("sampling/createMessage", params, |answer| {
            answer["content"]["text"].as_str().map(|reply| format!("sampled: {reply}"))
        })
        .await
    }

    async fn ask(&self) -> Value {
        let schema = json!({"type": "object", "required": ["name"],
            "properties": {"name": {"type": "string"}}});
        let params = json!({"message": "What is your name?", "requestedSchema": schema});
        self.with_input("elicitation/create", params, |answer| {
            let name = answer["content"]["name"].as_str().filter(|_| answer["action"] == "accept");
            name.map(|name| format!("hello {name}"))
        })
        .await
    }

    async fn with_input(
        &self,
        method: &str,
        params: Value,
        say: impl Fn(&Value) -> Option<String>,
    ) -> Value {
        let given = &self.message["params"];
        let answer = match self.shared.era {
            Era::Old => self.request(method, params).await,
            Era::New if given["requestState"] == REQUEST_STATE => {
                given["inputResponses"]["input"].clone()
            }
            Era::New => {
                return json!({"resultType": "input_required", "requestState": REQUEST_STATE,
                    "inputRequests": {"input": {"method": method, "params": params}}});
            }
        };
        text(&say(&answer).unwrap_or_else(|| "declined".into()))
    }

    /// Asks in mid-call. An error comes back as null.
    async fn request(&self, method: &str, params: Value) -> Value {
        let id = self.shared.new_id();
        let mut to = self.to.clone();
        if self.call.arguments["aside"] == true {
            let own = |state: &State| {
                let own = state.listeners.iter().rfind(|(session, _)| *session == self.session);
                own.map(|(_, to)| to.clone())
            };
            self.shared.until(|state| own(state).is_some()).await;
            to = own(&self.shared.state.borrow()).unwrap_or(to);
        }
        drop(
            to.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})).await,
        );
        self.shared.until(|state| state.answers.contains_key(&id)).await;
        self.shared.state.borrow().answers[&id].clone()
    }
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}
