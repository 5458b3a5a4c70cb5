use std::sync::Arc;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;

use crate::fake::{Http, TOKEN, answer, mirror, refusal, service};

const GUARDED: [&str; 2] = ["POST /mcp", "POST /v1/plans"];

#[tokio::test]
async fn only_healthz_is_open_and_the_token_is_checked_before_the_body() {
    let http = Http::start(mirror()).await;
    assert_eq!(answer(http.anonymous("GET /healthz")).await, (200, json!({"ok": true})));
    for route in GUARDED {
        let bare = || http.anonymous(route).body("{");
        for request in [bare(), bare().bearer_auth("SECRET"), bare().basic_auth(TOKEN, Some(""))] {
            assert_eq!(refusal(request).await, "401 unauthorized");
        }
        assert_eq!(bare().send().await.unwrap().headers()["www-authenticate"], "Bearer");
        assert_eq!(refusal(http.request(route).bearer_auth(TOKEN)).await, "400 invalid_request");
    }
}

#[tokio::test]
async fn a_foreign_host_or_any_origin_is_refused() {
    let http = Http::start(mirror()).await;
    for route in GUARDED {
        for (header, value) in [
            ("host", "rota.example"),
            ("host", "localhost.example"),
            ("host", "127.0.0.1.example:80"),
            ("host", "user@localhost"),
            ("origin", "http://localhost"),
            ("origin", "null"),
        ] {
            let request = http.request(route).header(header, value);
            assert_eq!(refusal(request).await, "403 permission_denied", "{value}");
        }
    }
    for host in ["LocalHost", "localhost:7682", "[::1]:7682"] {
        assert_eq!(answer(http.request("GET /v1/plans").header("host", host)).await.0, 200);
    }
}

#[tokio::test]
async fn a_body_over_a_mebibyte_is_refused() {
    let http = Http::start(mirror()).await;
    for route in GUARDED {
        for length in [(1 << 20) + 1, 8 << 20] {
            let request = http.request(route).body(" ".repeat(length));
            assert_eq!(refusal(request).await, "413 invalid_request");
        }
    }
    assert_eq!(answer(http.request("POST /v1/plans").body(" ".repeat(1 << 20))).await.0, 201);
}

#[tokio::test]
async fn mcp_passes_the_token_on_and_takes_no_place_from_a_remote_client() {
    let http = Http::start(mirror()).await;
    let turn = json!({"thread_id": "t", "workspaces": {"/": {}}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
        "name": "cron_view", "arguments": {"mode": "list"},
        "_meta": {"x-codex-turn-metadata": turn},
    }});
    let post = || http.request("POST /mcp").header("accept", "application/json, text/event-stream");
    let (status, body) = answer(post().json(&call)).await;
    let caller = &body["result"]["structuredContent"]["caller"];
    assert_eq!((status, &caller["identity"]), (200, &json!({"remote_agent": TOKEN})));
    assert_eq!((&caller["conversation"]["id"], &caller["folder"]), (&json!("t"), &json!(null)));

    assert_eq!(refusal(post().body("SECRET")).await, "415 invalid_request");
    assert_eq!(refusal(http.request("GET /mcp")).await, "405 invalid_request");
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_never_finishes_its_headers_is_closed() {
    let http = Http::start(mirror()).await;
    let mut stream = TcpStream::connect(http.address).await.unwrap();
    stream.write_all(b"GET /healthz HTTP/1.1\r\n").await.unwrap();
    // A reset is a close too.
    assert_eq!(stream.read(&mut [0; 1]).await.unwrap_or(0), 0);
}

#[tokio::test]
async fn shutdown_lets_a_call_finish() {
    let (entered, release) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let signals = (entered.clone(), release.clone());
    let http = Http::start(service(move |_, _| {
        let (entered, release) = signals.clone();
        async move {
            entered.notify_one();
            release.notified().await;
            Ok(rota_api::Reply::new(rota_api::ops::Done {}))
        }
    }))
    .await;
    let call = tokio::spawn(answer(http.request("GET /v1/plans")));
    entered.notified().await;
    http.shutdown.cancel();
    tokio::task::yield_now().await;
    release.notify_one();
    assert_eq!(call.await.unwrap(), (200, json!({"ok": true})));
    http.serving.await.unwrap();
}
