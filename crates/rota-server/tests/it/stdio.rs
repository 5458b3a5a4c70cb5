use std::sync::Arc;

use rota_api::{CallerFolder, Service};
use rota_server::mcp::{Local, serve_lines};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};

use crate::fake::{Http, answer, mirror, service};

const TURN: &str = "x-codex-turn-metadata";

struct Agent(BufReader<DuplexStream>);

impl Agent {
    fn start(service: Arc<dyn Service>, local: Local) -> Self {
        let (ours, theirs) = tokio::io::duplex(4 << 20);
        let (input, output) = tokio::io::split(theirs);
        tokio::spawn(serve_lines(service, local, input, output));
        Self(BufReader::new(ours))
    }

    async fn write(&mut self, line: &str) {
        self.0.write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    async fn ask(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.ask_with(&request.to_string()).await
    }

    async fn ask_with(&mut self, request: &str) -> Value {
        self.write(request).await;
        loop {
            let mut line = String::new();
            self.0.read_line(&mut line).await.unwrap();
            let message: Value = serde_json::from_str(&line).unwrap();
            if message["id"] == 1 {
                return message;
            }
        }
    }

    async fn initialize(&mut self, version: &str) -> Value {
        let client = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client});
        self.ask("initialize", params).await["result"].take()
    }

    async fn list_as(&mut self, meta: Value) -> Value {
        let params = json!({"name": "cron_view", "arguments": {"mode": "list"}, "_meta": meta});
        self.ask("tools/call", params).await["result"]["structuredContent"].take()
    }
}

fn stateless() -> Value {
    json!({"_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    }})
}

fn stuck() -> Arc<dyn Service> {
    service(|_, _| std::future::pending())
}

#[tokio::test]
async fn both_eras_share_one_connection_and_list_tools_without_the_service() {
    let mut agent = Agent::start(stuck(), Local::default());
    let found = agent.ask("server/discover", stateless()).await["result"].take();
    assert!(found["supportedVersions"].as_array().unwrap().contains(&json!("2026-07-28")));
    assert_eq!(found["instructions"], rota_api::tool::INSTRUCTIONS);
    let new = agent.ask("tools/list", stateless()).await["result"].take();
    assert_eq!((&new["ttlMs"], &new["cacheScope"]), (&json!(3_600_000), &json!("public")));
    let hints = [0, 1].map(|n| &new["tools"][n]["annotations"]["readOnlyHint"]);
    assert_eq!(
        (&new["tools"][1]["name"], hints),
        (&json!("cron_view"), [&json!(false), &json!(true)])
    );

    for (asked, agreed) in [
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2025-11-25", "2025-11-25"),
        ("2099-01-01", "2025-11-25"),
    ] {
        assert_eq!(agent.initialize(asked).await["protocolVersion"], agreed);
        assert_eq!(
            agent.ask("tools/list", json!({})).await["result"],
            json!({"tools": new["tools"]})
        );
        assert_eq!(agent.ask("ping", json!({})).await["result"], json!({}));
    }
    assert_eq!(agent.ask("tools/list", stateless()).await["result"], new);
}

#[tokio::test]
async fn only_an_unknown_tool_is_a_protocol_error() {
    let mut agent = Agent::start(mirror(), Local::default());
    let unknown = agent.ask("tools/call", json!({"name": "SECRET"})).await;
    assert_eq!(unknown["error"]["code"], -32602);
    assert!(!unknown.to_string().contains("SECRET"));
    for (params, is_error) in [
        (json!({"name": "cron_manage"}), true),
        (json!({"name": "cron_manage", "arguments": null}), true),
        (json!({"name": "cron_manage", "arguments": ["list"]}), true),
        (json!({"name": "cron_manage", "arguments": "SECRET"}), true),
        (json!({"name": "cron_manage", "arguments": r#"{"mode": "list"}"#}), false),
        (json!({"name": "cron_manage", "arguments": {"mode": "list"}}), false),
    ] {
        let result = agent.ask("tools/call", params).await["result"].take();
        assert_eq!(result["isError"], is_error);
        assert_eq!(result["content"][0]["text"], result["structuredContent"].to_string());
    }
}

#[tokio::test]
async fn arguments_sent_as_text_keep_their_caller_on_both_transports() {
    let meta = json!({"threadId": "t"});
    let params = json!({"name": "cron_view", "arguments": r#"{"mode": "list"}"#, "_meta": meta});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let http = Http::start(mirror()).await;
    let post = http.request("POST /mcp").header("accept", "application/json, text/event-stream");
    let local = Agent::start(mirror(), Local::default()).ask("tools/call", params).await;
    for reply in [local, answer(post.json(&call)).await.1] {
        let caller = &reply["result"]["structuredContent"]["caller"];
        assert_eq!(caller["conversation"]["id"], "t", "{reply}");
    }
}

#[tokio::test]
async fn a_malformed_or_endless_line_does_not_end_the_session() {
    let mut agent = Agent::start(mirror(), Local::default());
    for line in ["{", "", "[1]", r#"{"jsonrpc":"2.0","id":9,"result":{}}"#, &"x".repeat(2 << 20)] {
        agent.write(line).await;
        assert_eq!(agent.list_as(json!({})).await["ok"], true);
    }
}

#[tokio::test]
async fn a_line_past_a_limit_is_told_which_wherever_its_id_stands() {
    let mut agent = Agent::start(mirror(), Local::default());
    let long = json!("x".repeat(2 << 20)).to_string();
    for (value, limit) in [(long, "1048576 bytes"), ("[".repeat(200) + &"]".repeat(200), "128")] {
        let call = format!(r#""method":"tools/call","params":{{"name":"cron_view","x":{value}}}"#);
        let id = r#""jsonrpc":"2.0","id":1"#;
        for line in [format!("{{{id},{call}}}"), format!("{{{call},{id}}}")] {
            let error = agent.ask_with(&line).await["error"].take();
            assert_eq!(error["code"], -32600);
            assert!(error["message"].as_str().unwrap().contains(limit), "{error}");
        }
    }
    assert_eq!(agent.list_as(json!({})).await["ok"], true);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_hangs_is_answered_with_how_to_retry() {
    let error = Agent::start(stuck(), Local::default()).list_as(json!({})).await["error"].take();
    assert_eq!(error["code"], "timeout");
    assert!(error["message"].as_str().unwrap().contains("retry with the same request_id"));
}

#[tokio::test]
async fn the_conversation_and_highest_permission_come_from_the_client() {
    let env = [("CLAUDE_CODE_SESSION_ID".into(), "s".into())].into();
    let mut agent = Agent::start(mirror(), Local { folder: None, env });
    assert_eq!(
        agent.list_as(json!({})).await["caller"],
        json!({"identity": "local_agent", "folder": null, "sandbox": null, "conversation":
            {"client": "claude-code", "id": "s", "model": null, "effort": null}})
    );
    for (mode, highest) in [
        ("read-only", "read-only"),
        ("workspace-write", "auto"),
        ("danger-full-access", "full"),
        ("something-new", "read-only"),
    ] {
        let turn = json!({"thread_id": "t", "model": "m", "reasoning_effort": "low", "sandbox_mode": mode});
        for turn in [turn.to_string().into(), turn] {
            let caller = agent.list_as(json!({"threadId": "t", TURN: turn})).await["caller"].take();
            let codex = json!({"client": "codex", "id": "t", "model": "m", "effort": "low"});
            assert_eq!((&caller["conversation"], &caller["sandbox"]), (&codex, &json!(highest)));
        }
    }
}

#[tokio::test]
async fn metadata_that_conflicts_or_cannot_be_read_is_refused() {
    let mut agent = Agent::start(mirror(), Local::default());
    for meta in [
        json!({"threadId": "a", TURN: {"thread_id": "SECRET"}}),
        json!({"threadId": "a", TURN: r#"{"thread_id": "SECRET"}"#}),
        json!({"threadId": "a", TURN: "{SECRET"}),
        json!({"threadId": 7}),
        json!({TURN: {"sandbox_mode": ["SECRET"]}}),
    ] {
        let result = agent.list_as(meta).await;
        assert_eq!(result["error"]["code"], "invalid_call_context");
        assert!(!result.to_string().contains("SECRET"));
    }
}

#[tokio::test]
async fn a_named_workspace_is_the_place_unless_the_server_was_started_inside_it() {
    let temp = tempfile::tempdir().unwrap();
    let root = temp.path().canonicalize().unwrap();
    let (own, other) = (root.join("own"), root.join("other"));
    for dir in [&own, &other] {
        std::fs::create_dir(dir).unwrap();
    }
    let mut agent =
        Agent::start(mirror(), Local { folder: CallerFolder::of(&own).ok(), ..Local::default() });
    for (workspace, place) in [(&root, &own), (&other, &other), (&root.join("gone"), &own)] {
        let meta = json!({TURN: {"workspaces": {workspace.to_str().unwrap(): {}}}});
        assert_eq!(agent.list_as(meta).await["caller"]["folder"]["dir"], json!(place));
    }
}

#[tokio::test]
async fn a_batch_is_refused_aloud_and_a_last_line_needs_no_end() {
    let mut agent = Agent::start(mirror(), Local::default());
    let ping = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
    agent.0.write_all(format!("[{ping}]\n\u{feff}{ping}").as_bytes()).await.unwrap();
    agent.0.shutdown().await.unwrap();
    let mut lines = agent.0.lines();
    let mut next = async || lines.next_line().await.unwrap().unwrap().parse::<Value>().unwrap();
    assert_eq!(next().await["error"]["code"], -32600);
    assert_eq!(next().await["id"], 1);
}
