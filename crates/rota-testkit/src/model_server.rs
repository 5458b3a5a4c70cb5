//! A scripted `openai-chat` provider on loopback.
//!
//! ```text
//! let server = ModelServer::start().await;
//! let gate = Gate::default();
//! server.script([Answer::call("files__read", json!({})), Answer::text("Done.").held_by(&gate)]);
//! let requests = server.wait_for(2).await;
//! gate.open();
//! ```

#![expect(clippy::expect_used, reason = "a broken fixture should fail its test")]

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse as _, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::http::{Loopback, Received, Record};

/// Gives the scripted answers in order, then those of [`Self::answer_with`]. With neither it
/// answers 400, so that an unexpected request fails its run at once.
pub struct ModelServer {
    server: Loopback,
    shared: Arc<Shared>,
}

type Rule = Box<dyn FnMut(&Value) -> Answer + Send>;

#[derive(Default)]
struct Shared {
    script: Mutex<VecDeque<Answer>>,
    rule: Mutex<Option<Rule>>,
    record: Record,
    replies: AtomicUsize,
}

impl ModelServer {
    /// The one model that `/models` lists. Requests may name any.
    pub const MODEL: &str = "small";

    pub async fn start() -> Self {
        let shared = Arc::<Shared>::default();
        let models = Json(json!({"object": "list", "data": [{"id": Self::MODEL}]}));
        let router = Router::new()
            .route("/v1/chat/completions", post(complete))
            .route("/v1/models", get(models))
            .layer(DefaultBodyLimit::disable())
            .with_state(shared.clone());
        Self { server: Loopback::serve(router).await, shared }
    }

    /// The provider's `base_url`.
    pub fn base_url(&self) -> String {
        format!("{}/v1", self.server.origin())
    }

    /// Queues answers, one for each request.
    pub fn script(&self, answers: impl IntoIterator<Item = Answer>) {
        self.shared.script.lock().expect("the script").extend(answers);
    }

    /// Works out the answer from the request's body whenever the script is empty.
    pub fn answer_with(&self, rule: impl FnMut(&Value) -> Answer + Send + 'static) {
        *self.shared.rule.lock().expect("the rule") = Some(Box::new(rule));
    }

    /// Every request for a completion so far, including those being held.
    pub fn received(&self) -> Vec<Received> {
        self.shared.record.all()
    }

    /// Every such request, once there are at least `count`. Panics if they do not come.
    pub async fn wait_for(&self, count: usize) -> Vec<Received> {
        self.shared.record.wait_for(count).await
    }
}

/// Holds answers back until it is opened, and stays open.
#[derive(Clone, Default)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub(crate) async fn opened(&self) {
        self.0.subscribe().wait_for(|open| *open).await.expect("a gate keeps its sender");
    }
}

/// What the server does with one request. A reply reports 100 input and 10 output tokens unless
/// [`Self::tokens`] says otherwise.
#[derive(Clone)]
pub struct Answer {
    body: Body,
    headers: Vec<(String, String)>,
    tokens: (u64, u64),
    gate: Option<Gate>,
}

#[derive(Clone)]
enum Body {
    Text { text: String, finish_reason: &'static str },
    Calls(Vec<(String, Value)>),
    Error { status: u16, code: String },
}

impl Answer {
    fn new(body: Body) -> Self {
        Self { body, headers: Vec::new(), tokens: (100, 10), gate: None }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Body::Text { text: text.into(), finish_reason: "stop" })
    }

    /// Text that ran into the limit on output.
    pub fn truncated(text: impl Into<String>) -> Self {
        Self::new(Body::Text { text: text.into(), finish_reason: "length" })
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::calls([(tool, arguments)])
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        Self::new(Body::Calls(calls.into_iter().map(|(tool, with)| (tool.into(), with)).collect()))
    }

    /// An HTTP error with an OpenAI error code, such as `insufficient_quota`.
    pub fn error(status: u16, code: &str) -> Self {
        Self::new(Body::Error { status, code: code.into() })
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn tokens(self, input: u64, output: u64) -> Self {
        Self { tokens: (input, output), ..self }
    }

    /// The request is recorded at once, and answered when `gate` opens.
    pub fn held_by(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// `number` keeps call ids apart from those of the server's other replies.
    fn into_response(self, number: usize) -> Response {
        let headers = AppendHeaders(self.headers);
        let (delta, finish_reason) = match self.body {
            Body::Text { text, finish_reason } => (json!({"content": text}), finish_reason),
            Body::Calls(calls) => {
                let calls = calls.into_iter().enumerate().map(|(index, (name, arguments))| {
                    json!({"index": index, "id": format!("call_{number}_{index}"), "type": "function",
                           "function": {"name": name, "arguments": arguments.to_string()}})
                });
                (json!({"tool_calls": calls.collect::<Value>()}), "tool_calls")
            }
            Body::Error { status, code } => {
                let status = StatusCode::from_u16(status).expect("an HTTP status");
                let error = json!({"error": {"code": code, "message": "scripted"}});
                return (status, headers, Json(error)).into_response();
            }
        };
        let (input, output) = self.tokens;
        let events = [
            json!({"choices": [{"index": 0, "delta": delta}]}),
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]}),
            json!({"choices": [], "usage": {"prompt_tokens": input, "completion_tokens": output}}),
        ];
        let stream = events.map(|event| format!("data: {event}\n\n")).concat() + "data: [DONE]\n\n";
        ([("content-type", "text/event-stream")], headers, stream).into_response()
    }
}

async fn complete(State(shared): State<Arc<Shared>>, headers: HeaderMap, text: String) -> Response {
    let request = Received::new(headers, text);
    let scripted = shared.script.lock().expect("the script").pop_front();
    let answer = scripted
        .or_else(|| shared.rule.lock().expect("the rule").as_mut().map(|rule| rule(&request.body)))
        .unwrap_or_else(|| Answer::error(400, "no_scripted_answer"));
    shared.record.push(request);
    if let Some(gate) = &answer.gate {
        gate.opened().await;
    }
    answer.into_response(shared.replies.fetch_add(1, Ordering::Relaxed))
}
