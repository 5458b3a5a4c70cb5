//! An old-era server's request reaches the call that caused it, or none.

use std::time::Duration;

use rota_testkit::mcp_server::Era;
use serde_json::json;

use super::fixture::*;

#[tokio::test]
async fn question_in_a_calls_own_response_is_that_calls() {
    let (server, client) = pair(Era::Old).await;
    let other = client.spawn("hold", json!({}));
    server.wait_for_calls(1).await;
    let needs = needs(client.call("ask").await);
    assert_eq!(client.answer("ask", &needs, named("Ada")).await, said("hello Ada"));
    server.release();
    assert_eq!(other.await.unwrap(), said("released"));
}

#[tokio::test]
async fn unmarked_question_is_declined_unless_one_call_is_open() {
    let (server, client) = pair(Era::Old).await;
    let other = client.spawn("hold", json!({}));
    server.wait_for_calls(1).await;
    assert_eq!(client.call_with("ask", json!({"aside": true})).await, said("declined"));
    server.release();
    assert_eq!(other.await.unwrap(), said("released"));

    let needs = needs(client.call_with("ask", json!({"aside": true})).await);
    assert_eq!(client.answer("ask", &needs, named("Ada")).await, said("hello Ada"));
}

#[tokio::test]
async fn unmarked_question_after_a_cancelled_call_is_declined_once() {
    let (server, client) = pair(Era::Old).await;
    let cancelled = client.spawn("hold", json!({}));
    server.wait_for_calls(1).await;
    cancelled.abort();
    server.wait_for_cancels(1).await;
    assert_eq!(client.call_with("ask", json!({"aside": true})).await, said("declined"));
    needs(client.call_with("ask", json!({"aside": true})).await);
}

#[tokio::test]
async fn sampling_server_gets_one_call_at_a_time() {
    let (server, client) = sampling_pair(Era::Old).await;
    let first = needs(client.call_with("sample", json!({"aside": true})).await);
    let second = client.spawn("sample", json!({"aside": true}));
    settle().await;
    assert_eq!(client.answer("sample", &first, sampled("one")).await, said("sampled: one"));
    let second = needs(second.await.unwrap());
    assert_eq!(client.answer("sample", &second, sampled("two")).await, said("sampled: two"));
    assert_eq!(handshakes(&server), 1);
}

#[tokio::test]
async fn next_call_to_a_sampling_server_shares_no_session_with_a_cancelled_one() {
    let (server, client) = sampling_pair(Era::Old).await;
    let cancelled = client.spawn("sample", json!({"aside": true, "hold": true}));
    server.wait_for_calls(1).await;
    let next = client.spawn("hold", json!({}));
    settle().await;
    cancelled.abort();
    server.wait_for_cancels(1).await;
    server.wait_for_calls(2).await;
    server.release();
    assert_eq!(next.await.unwrap(), said("released"));
    let calls = server.received("tools/call");
    assert_ne!(calls[0].headers["mcp-session-id"], calls[1].headers["mcp-session-id"]);
}

#[tokio::test]
async fn call_that_waits_for_a_person_does_not_shut_out_the_rest() {
    let (_server, client) = sampling_pair(Era::Old).await;
    let needs = needs(client.call("ask").await);
    let other = client.spawn("read", json!({}));
    settle().await;
    pass(Duration::from_secs(30)).await;
    assert_eq!(other.await.unwrap(), said("read"));
    assert_eq!(client.answer("ask", &needs, named("Ada")).await, said("hello Ada"));
}
