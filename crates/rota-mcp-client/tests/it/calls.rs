//! Results, and the line between a call that was not sent and one that was lost.

use std::time::Duration;

use rota_core::conversation::{Content, ToolOutput};
use rota_testkit::mcp_server::Era;
use serde_json::json;

use super::fixture::*;

#[tokio::test]
async fn text_images_and_structured_results_arrive() {
    for era in ERAS {
        let (server, client) = pair(era).await;
        assert_eq!(client.call_with("write", json!({"text": "é"})).await, said("wrote"));
        assert_eq!(server.calls()[0].arguments, json!({"text": "é"}));
        let image = done(client.call("image").await).content;
        assert!(
            matches!(&image[..], [Content::Image { media_type, .. }] if media_type == "image/png")
        );
        let structured = done(client.call_with("structured", json!({"n": 1})).await);
        assert_eq!(structured.structured, Some(json!({"n": 1})));
    }
}

#[tokio::test]
async fn errors_that_the_server_reports_are_results() {
    for era in ERAS {
        let (_server, client) = pair(era).await;
        assert_eq!(done(client.call("fail").await), ToolOutput::error("failed"));
        let unknown = ToolOutput::error("Unknown tool (JSON-RPC error -32602)");
        assert_eq!(done(client.call("missing").await), unknown);
    }
}

#[tokio::test]
async fn unknown_kind_of_content_does_not_lose_the_result() {
    let (_server, client) = pair(Era::New).await;
    let content = json!([{"type": "hologram"}, {"type": "text", "text": "made"}]);
    let output = done(client.call_with("raw", json!({"result": {"content": content}})).await);
    assert_eq!(output.to_text(), "[content of an unknown kind, not shown]\nmade");
}

#[tokio::test]
async fn call_with_no_answer_is_lost_and_never_sent_again() {
    for era in ERAS {
        let (server, client) = pair(era).await;
        let why = lost(client.call("vanish").await);
        assert_eq!(why, "MCP server notes closed its connection without an answer");
        assert_eq!(client.call("read").await, said("read"));
        assert_eq!(server.count("vanish"), 1);
    }
}

#[tokio::test]
async fn only_a_refusal_at_the_door_counts_as_not_sent() {
    let anonymous =
        json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32603, "message": "x"}});
    for era in ERAS {
        let (server, client) = pair(era).await;
        let answer =
            |status: u16, body| client.call_with("raw", json!({"status": status, "body": body}));
        for status in [401, 403] {
            not_sent(answer(status, json!("secret")).await);
        }
        away(answer(429, json!("secret")).await);
        for status in [200, 307, 400, 500, 502, 504] {
            assert!(!lost(answer(status, json!("secret")).await).contains("secret"));
        }
        lost(answer(500, anonymous.clone()).await);
        assert!(matches!(
            answer(503, json!("")).await,
            Err(rota_core::ports::ToolFault::Dropped(_))
        ));
        assert!(matches!(answer(400, json!("")).await, Err(rota_core::ports::ToolFault::Lost(_))));
        assert_eq!(server.count("raw"), 12);
    }
}

#[tokio::test]
async fn call_in_a_forgotten_session_is_not_sent_and_the_next_reconnects() {
    let (server, client) = pair(Era::Old).await;
    assert_eq!(client.call("read").await, said("read"));
    server.forget_sessions();
    away(client.call("write").await);
    assert_eq!(server.received("tools/call").len(), 2);
    assert_eq!(client.call("write").await, said("wrote"));
    assert_eq!(server.count("write"), 1);
}

#[tokio::test]
async fn call_whose_session_ends_under_it_is_lost_and_not_an_error_result() {
    let (server, client) = pair(Era::Old).await;
    let call = client.spawn("vanish", json!({"resumable": true, "hold": true}));
    server.wait_for_calls(1).await;
    server.forget_sessions();
    server.release();
    lost(call.await.unwrap());
    assert_eq!(client.call("read").await, said("read"));
    assert_eq!(server.count("vanish"), 1);
}

#[tokio::test]
async fn session_that_lapsed_while_idle_costs_no_call() {
    let (server, client) = pair(Era::Old).await;
    assert_eq!(client.call("read").await, said("read"));
    server.forget_sessions();
    pass(Duration::from_secs(31)).await;
    assert_eq!(client.call("write").await, said("wrote"));
    assert_eq!(server.received("tools/call").len(), 2);
}

#[tokio::test]
async fn dropping_a_call_cancels_it() {
    for era in ERAS {
        let (server, client) = pair(era).await;
        let call = client.spawn("hold", json!({}));
        server.wait_for_calls(1).await;
        call.abort();
        server.wait_for_cancels(1).await;
        assert_eq!(client.call("read").await, said("read"));
        assert_eq!(handshakes(&server), 1);
    }
}

#[tokio::test]
async fn calls_run_side_by_side() {
    for era in ERAS {
        let (server, client) = pair(era).await;
        let calls: Vec<_> = (0..40).map(|_| client.spawn("hold", json!({}))).collect();
        server.wait_for_calls(40).await;
        server.release();
        for call in calls {
            assert_eq!(call.await.unwrap(), said("released"));
        }
        assert_eq!(handshakes(&server), 1);
    }
}

#[tokio::test]
async fn arguments_that_are_no_object_are_not_sent() {
    let (server, client) = pair(Era::New).await;
    not_sent(client.call_with("write", json!("{broken")).await);
    assert_eq!(server.calls(), []);
}
