//! Sampling and questions.

use std::time::Duration;

use rota_core::conversation::Message;
use rota_core::ports::{Answer, InputRequest, ToolChoice};
use rota_testkit::mcp_server::{Era, McpServer};
use serde_json::{Value, json};

use super::fixture::*;

#[tokio::test]
async fn sampling_goes_to_the_engine_and_back() {
    for era in ERAS {
        let (server, client) = sampling_pair(era).await;
        let needs = needs(client.call("sample").await);
        let expected = InputRequest::Sample {
            system: String::new(),
            messages: vec![Message::user("Say hello")],
            tools: Vec::new(),
            tool_choice: ToolChoice::Auto,
            max_tokens: 50,
        };
        assert_eq!(needs.requests.values().collect::<Vec<_>>(), [&expected]);
        assert_eq!(client.answer("sample", &needs, sampled("hi")).await, said("sampled: hi"));
        assert_eq!(server.count("sample"), 1);
    }
}

#[tokio::test]
async fn question_is_answered_or_declined() {
    for era in ERAS {
        let (_server, client) = pair(era).await;
        for (answer, expected) in [(named("Ada"), "hello Ada"), (Answer::Declined, "declined")] {
            let needs = needs(client.call("ask").await);
            let Some(InputRequest::Question { message, schema }) = needs.requests.values().next()
            else {
                panic!("no question: {needs:?}")
            };
            assert_eq!((&**message, &schema["required"]), ("What is your name?", &json!(["name"])));
            assert_eq!(client.answer("ask", &needs, answer).await, said(expected));
        }
    }
}

fn declared(server: &McpServer) -> Value {
    match server.received("initialize").first() {
        Some(old) => old.message["params"]["capabilities"].clone(),
        None => {
            let meta = &server.received("tools/call")[0].message["params"]["_meta"];
            meta["io.modelcontextprotocol/clientCapabilities"].clone()
        }
    }
}

#[tokio::test]
async fn sampling_is_declared_and_honoured_only_where_it_is_allowed() {
    for (era, expected) in [(Era::Old, "declined"), (Era::New, "`sampling = true`")] {
        let (server, client) = pair(era).await;
        assert!(done(client.call("sample").await).to_text().contains(expected));
        assert_eq!(declared(&server), json!({"elicitation": {"form": {}}}));

        let (server, client) = sampling_pair(era).await;
        needs(client.call("sample").await);
        assert_eq!(declared(&server)["sampling"], json!({"tools": {}}));
    }
}

#[tokio::test]
async fn declined_sampling_ends_the_call() {
    for era in ERAS {
        let (server, client) = sampling_pair(era).await;
        let needs = needs(client.call("sample").await);
        let output = done(client.answer("sample", &needs, Answer::Declined).await);
        assert!(output.to_text().contains("declined"));
        assert_eq!(server.calls().len(), 1);
    }
}

#[tokio::test]
async fn new_era_call_survives_a_restart() {
    let (server, client) = pair(Era::New).await;
    let needs = needs(client.call("ask").await);
    drop(client);
    let restarted = Client::new(over_http(&server.url()));
    assert_eq!(restarted.answer("ask", &needs, named("Ada")).await, said("hello Ada"));
}

#[tokio::test]
async fn old_era_call_is_lost_in_a_restart_and_not_begun_again() {
    let (server, client) = pair(Era::Old).await;
    let needs = needs(client.call("ask").await);
    drop(client);
    lost(Client::new(over_http(&server.url())).answer("ask", &needs, named("Ada")).await);
    assert_eq!(server.count("ask"), 1);
}

#[tokio::test]
async fn new_era_answers_are_not_sent_to_an_old_server() {
    let (_server, client) = pair(Era::New).await;
    let needs = needs(client.call("ask").await);
    let (old, client) = pair(Era::Old).await;
    lost(client.answer("ask", &needs, named("Ada")).await);
    assert_eq!(old.calls(), []);
}

#[tokio::test]
async fn input_required_with_nothing_to_hand_back_is_not_another_round() {
    let (_server, client) = pair(Era::New).await;
    let result = json!({"resultType": "input_required", "inputRequests": {}});
    assert!(done(client.call_with("raw", json!({"result": result})).await).is_error);
}

#[tokio::test]
async fn call_that_nobody_comes_back_for_is_cancelled() {
    let (server, client) = pair(Era::Old).await;
    let needs = needs(client.call("ask").await);
    pass(Duration::from_hours(25)).await;
    server.wait_for_cancels(1).await;
    lost(client.answer("ask", &needs, named("Ada")).await);
}

#[tokio::test]
async fn questions_beyond_the_bound_are_declined() {
    let (_server, client) = pair(Era::Old).await;
    for _ in 0..64 {
        needs(client.call("ask").await);
    }
    assert_eq!(client.call("ask").await, said("declined"));
}
