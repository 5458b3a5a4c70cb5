//! A provider on loopback that sends exactly the bytes it is told to, and what to ask it.

use std::net::Ipv4Addr;
use std::sync::Arc;

use rota_core::conversation::{Content, Message, Reply, ToolCall, ToolOutput, ToolSpec};
use rota_core::ports::{Completion, Model, ModelFault, ModelRequest, SilenceLimits, ToolChoice};
use rota_providers::model::{Api, Endpoint, connect};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader};
use tokio::net::{TcpListener, TcpStream};

pub const APIS: [Api; 3] = [Api::OpenaiChat, Api::OpenaiResponses, Api::Anthropic];
pub const KEY: &str = "hunter_two";

pub struct MockProvider {
    listener: TcpListener,
    pub model: Arc<dyn Model>,
}

/// The request as the provider saw it.
pub struct Seen {
    /// The request line and headers, in lower case.
    pub head: String,
    pub body: Value,
}

pub struct Answer {
    pub status: u16,
    /// Each line ends in CRLF.
    pub headers: String,
    pub body: Vec<u8>,
    pub chunk_size: usize,
    /// Whether the body ends as HTTP says it should, or the connection just drops.
    pub ends: bool,
}

impl Answer {
    pub fn text(body: impl Into<Vec<u8>>) -> Self {
        Self {
            status: 200,
            headers: String::new(),
            body: body.into(),
            chunk_size: 1 << 16,
            ends: true,
        }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self { status, ..Self::text(body.to_string()) }
    }

    pub fn events(events: &[Value]) -> Self {
        Self::text(events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
    }

    /// A reply that says "ok", as one document that every API reads.
    pub fn ok() -> Self {
        let message =
            json!({"type": "message", "content": [{"type": "output_text", "text": "ok"}]});
        let body = json!({"choices": [{"message": {"content": "ok"}}], "output": [message],
                          "content": [{"type": "text", "text": "ok"}]});
        Self::json(200, &body)
    }

    pub async fn write(&self, stream: &mut TcpStream) {
        let Self { status, headers, .. } = self;
        let framing = "connection: close\r\ntransfer-encoding: chunked";
        let mut bytes = format!("HTTP/1.1 {status} X\r\n{headers}{framing}\r\n\r\n").into_bytes();
        for chunk in self.body.chunks(self.chunk_size).chain(self.ends.then_some(&[][..])) {
            bytes.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        // The client may hang up once it has read enough.
        let _ = stream.write_all(&bytes).await;
    }
}

impl MockProvider {
    pub async fn new(api: Api) -> Self {
        Self::at(api, "/v1").await
    }

    pub async fn at(api: Api, path: &str) -> Self {
        Self::with(path, |base_url| endpoint(api, base_url)).await
    }

    pub async fn with(path: &str, endpoint: impl Fn(&str) -> Endpoint) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let base_url = format!("http://{}{path}", listener.local_addr().unwrap());
        let model = connect(rota_testkit::http::client(), endpoint(&base_url)).unwrap();
        Self { listener, model }
    }

    pub async fn accept(&self) -> (TcpStream, Seen) {
        let mut stream = BufReader::new(self.listener.accept().await.unwrap().0);
        let mut head = String::new();
        while stream.read_line(&mut head).await.unwrap() > "\r\n".len() {}
        let head = head.to_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body).await.unwrap();
        (
            stream.into_inner(),
            Seen { head, body: serde_json::from_slice(&body).unwrap_or_default() },
        )
    }

    pub async fn serve(&self, answer: Answer) -> Seen {
        let (mut stream, seen) = self.accept().await;
        answer.write(&mut stream).await;
        seen
    }

    pub async fn exchange(
        &self,
        request: ModelRequest<'_>,
        answer: Answer,
    ) -> (Result<Completion, ModelFault>, Seen) {
        tokio::join!(self.model.complete(request), self.serve(answer))
    }

    /// What the model makes of `answer`.
    pub async fn read(&self, answer: Answer) -> Result<Completion, ModelFault> {
        self.exchange(request(&[Message::user("hi")], &[]), answer).await.0
    }

    /// What the provider is sent for `request`.
    pub async fn sent(&self, request: ModelRequest<'_>) -> Seen {
        let (completion, seen) = self.exchange(request, Answer::ok()).await;
        assert_eq!(completion.unwrap().reply.text, "ok");
        seen
    }
}

pub fn endpoint(api: Api, base_url: &str) -> Endpoint {
    let api_key = Some(format!("{KEY}\n"));
    Endpoint {
        name: "p".into(),
        api,
        base_url: base_url.into(),
        api_key,
        key_command: None,
        headers: [].into(),
        web_search: None,
    }
}

pub fn request<'a>(messages: &'a [Message], tools: &'a [ToolSpec]) -> ModelRequest<'a> {
    ModelRequest {
        model: "m",
        effort: None,
        service_tier: None,
        max_output_tokens: 500,
        system: "",
        messages,
        tools,
        tool_choice: ToolChoice::Auto,
        cache_key: "",
        silence: SilenceLimits::LONGEST,
        has_output: Box::leak(Box::default()),
    }
}

/// A request with every setting given.
pub fn full_request<'a>(messages: &'a [Message], tools: &'a [ToolSpec]) -> ModelRequest<'a> {
    ModelRequest {
        effort: Some("high"),
        service_tier: Some("auto"),
        system: "Be brief.",
        tool_choice: ToolChoice::Required,
        cache_key: "plan-1",
        ..request(messages, tools)
    }
}

pub fn tool(name: &str) -> ToolSpec {
    ToolSpec { name: name.into(), description: "Does it.".into(), input_schema: json!({}).into() }
}

pub fn call(id: &str, tool: &str, arguments: Value) -> ToolCall {
    ToolCall { id: id.into(), tool: tool.into(), arguments }
}

pub fn result(call_id: &str, output: ToolOutput) -> Message {
    Message::Tool { call_id: call_id.into(), output }
}

/// A question, `reply`, and a result for each of its calls.
pub fn round(reply: Reply) -> Vec<Message> {
    let results: Vec<_> =
        reply.calls.iter().map(|call| result(&call.id, ToolOutput::text("done"))).collect();
    [Message::user("hi"), Message::Assistant(reply)].into_iter().chain(results).collect()
}

/// Two calls at once, of which one returns an image and the other fails.
pub fn mixed_round() -> Vec<Message> {
    let calls = vec![call("a", "s__look", json!({"at": 1})), call("b", "s__look", json!({}))];
    let image = Content::Image { media_type: "image/png".into(), data: "AAAA".into() };
    vec![
        Message::user("hi"),
        Message::Assistant(Reply { text: "Looking.".into(), calls, native: None }),
        result(
            "a",
            ToolOutput { content: vec![Content::text("seen"), image], ..ToolOutput::default() },
        ),
        result("b", ToolOutput::error("no")),
    ]
}
