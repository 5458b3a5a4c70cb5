//! An MCP client that shares no code with the server, and a daemon for it to call.

use std::process::Stdio;
use std::time::Duration;

use rota_testkit::home::Home;
use rota_testkit::http::client;
use rota_testkit::model_server::ModelServer;
use rota_testkit::sink::Sink;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

/// Only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Served {
    pub home: Home,
    pub url: String,
    pub model: ModelServer,
    _sink: Sink,
}

impl Served {
    pub async fn start() -> Self {
        let (model, sink) = (ModelServer::start().await, Sink::start().await);
        let home = Home::new(env!("CARGO_BIN_EXE_rota"));
        home.configure(format!(
            r#"
            timezone = "UTC"
            listen = "127.0.0.1:0"
            defaults = {{ provider = "mock", model = "small" }}
            channels.sink = {{ kind = "webhook", url = "{}" }}

            [providers.mock]
            kind = "openai-chat"
            base_url = "{}"
            models.small = {{}}
            models.large = {{ efforts = ["low", "high"], service_tiers = ["flex"] }}
            "#,
            sink.url(),
            model.base_url(),
        ));
        Self { url: home.start().await, home, model, _sink: sink }
    }

    pub async fn token(&self, options: &[&str]) -> String {
        let name = rota_core::base::random::text::<8>();
        let made = self.home.ok(&[&["token", "create", &name], options].concat()).await;
        made["token"].as_str().unwrap().to_owned()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Era {
    /// 2026-07-28
    Stateless,
    /// 2025-11-25
    Handshake,
}

enum Wire {
    Stdio(Box<(Child, Lines<BufReader<ChildStdout>>)>),
    Http { url: String, token: String },
}

pub struct Agent {
    wire: Wire,
    era: Era,
    /// Sent in every request's `_meta`.
    pub meta: Value,
}

impl Agent {
    pub async fn on_stdio(served: &Served, era: Era) -> Self {
        let mut child = served.home.command(&["mcp"]).stderr(Stdio::inherit()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self::greet(Wire::Stdio(Box::new((child, lines))), era).await
    }

    pub async fn on_http(served: &Served, era: Era, token_options: &[&str]) -> Self {
        let (url, token) = (format!("{}/mcp", served.url), served.token(token_options).await);
        Self::greet(Wire::Http { url, token }, era).await
    }

    async fn greet(wire: Wire, era: Era) -> Self {
        let mut agent = Self { wire, era, meta: json!({}) };
        let greeting = match era {
            Era::Stateless => agent.ask("server/discover", json!({})).await,
            Era::Handshake => {
                let about = json!({"name": "test", "version": "1"});
                let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about});
                agent.ask("initialize", params).await
            }
        };
        assert!(greeting["result"]["instructions"].is_string(), "{greeting}");
        agent
    }

    pub async fn ask(&mut self, method: &str, mut params: Value) -> Value {
        params["_meta"] = self.meta.clone();
        if self.era == Era::Stateless {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        }
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        tokio::time::timeout(PATIENCE, self.exchange(method, &message)).await.unwrap()
    }

    async fn exchange(&mut self, method: &str, message: &Value) -> Value {
        match &mut self.wire {
            Wire::Stdio(process) => {
                let (child, lines) = &mut **process;
                let line = format!("{message}\n");
                child.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
                serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap()
            }
            Wire::Http { url, token } => {
                let mut request = client().post(&*url).bearer_auth(token).json(message);
                request = request.header("accept", "application/json, text/event-stream");
                if self.era == Era::Stateless {
                    request = request.header("mcp-protocol-version", "2026-07-28");
                    request = request.header("mcp-method", method);
                    if let Some(tool) = message["params"]["name"].as_str() {
                        request = request.header("mcp-name", tool);
                    }
                }
                request.send().await.unwrap().json().await.unwrap()
            }
        }
    }

    pub async fn manage(&mut self, arguments: Value) -> Value {
        self.call("cron_manage", arguments).await
    }

    pub async fn view(&mut self, arguments: Value) -> Value {
        self.call("cron_view", arguments).await
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut reply = self.ask("tools/call", json!({"name": tool, "arguments": arguments})).await;
        let result = &mut reply["result"];
        assert_eq!(result["isError"], result["structuredContent"]["ok"] == false, "{result}");
        result["structuredContent"].take()
    }

    /// Asks until the run has ended, as a model would.
    pub async fn finished(&mut self, run_id: &Value) -> Value {
        let poll = async {
            loop {
                let viewed = self.view(json!({"mode": "view_run", "run_id": run_id})).await;
                if viewed["run"]["finished_at"].is_string() {
                    return viewed;
                }
                assert_eq!(viewed["ok"], true, "{viewed}");
            }
        };
        tokio::time::timeout(PATIENCE, poll).await.unwrap()
    }
}

/// `top`'s fields laid over `base`.
pub fn over(mut base: Value, top: Value) -> Value {
    base.as_object_mut().unwrap().extend(top.as_object().unwrap().clone());
    base
}

pub fn code(result: &Value) -> &str {
    assert_eq!(result["ok"], false, "{result}");
    result["error"]["code"].as_str().unwrap()
}
