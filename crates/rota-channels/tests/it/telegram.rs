use std::sync::Arc;

use axum::response::Response;
use rota_core::ports::Channel;
use rota_testkit::http::ClosedPort;
use serde_json::{Value, json};

use crate::rate::keeps_to;
use crate::service::*;

fn error(code: u16, parameters: Value) -> Response {
    answer(
        code,
        json!({"ok": false, "error_code": code, "description": "hunter2", "parameters": parameters}),
    )
}

/// Only these tags, each closed in order.
fn is_well_formed(html: &str) -> bool {
    let mut open = Vec::new();
    html.split('<').skip(1).all(|rest| match rest.split([' ', '>']).next().unwrap() {
        tag @ ("b" | "i" | "s" | "a" | "code" | "pre") => {
            open.push(tag);
            true
        }
        tag => tag.strip_prefix('/').is_some_and(|tag| open.pop() == Some(tag)),
    }) && open.is_empty()
}

fn rules(call: &Call) -> Response {
    let text = call.json["text"].as_str().unwrap_or_default();
    if call.line != "POST /bot1:hunter2/sendMessage" {
        error(401, Value::Null)
    } else if !(1..=4096).contains(&text.encode_utf16().count()) || !is_well_formed(text) {
        error(400, Value::Null)
    } else {
        answer(200, json!({"ok": true, "result": {"message_id": 1}}))
    }
}

async fn telegram() -> (Service, Arc<dyn Channel>) {
    let service = Service::start(rules).await;
    let table = json!({"base_url": service.url(""), "token": "1:hunter2", "chat_id": "-100"});
    let channel = build("telegram", table);
    (service, channel.unwrap())
}

#[tokio::test]
async fn markdown_becomes_html_and_html_becomes_text() {
    let (service, channel) = telegram().await;
    tell(&*channel, STYLED).await.unwrap();
    let call = &service.calls()[0];
    assert_eq!((&call.json["parse_mode"], &call.json["chat_id"]), (&json!("HTML"), &json!("-100")));
    let text = call.json["text"].as_str().unwrap();
    assert!(text.contains("<b>bold</b>, <i>slanted</i> and <code>a&lt;b</code>"), "{text}");
    assert!(text.contains("<a href=\"https://a.test/?a=1&amp;b=2\">one</a>"), "{text}");

    tell(&*channel, UNRULY).await.unwrap();
    let text = service.texts("/text").concat();
    assert!(text.contains("&lt;b&gt;x &amp; y") && !text.contains("@everyone"), "{text}");
}

/// The cases follow `match_mentions` in TDLib's `MessageEntity.cpp`.
#[tokio::test]
async fn only_an_at_sign_that_can_start_a_mention_is_followed_by_a_joiner() {
    let (service, channel) = telegram().await;
    tell(&*channel, "@ada, ada@a.test, 3 @ $5, (@bobby) and @**carol**").await.unwrap();
    assert_eq!(
        service.texts("/text").concat().replace('\u{2060}', "^"),
        "<b>Digest</b>\n@^ada, ada@a.test, 3 @ $5, (@^bobby) and @^<b>carol</b>"
    );
}

/// The field is that of `sendMessage` in the Bot API.
#[tokio::test]
async fn a_forums_topic_is_named_only_if_it_is_set() {
    let (service, channel) = telegram().await;
    let table = json!({
        "base_url": service.url(""), "token": "1:hunter2", "chat_id": -100, "message_thread_id": 7,
    });
    for (channel, topic) in [(channel, None), (build("telegram", table).unwrap(), Some(json!(7)))] {
        tell(&*channel, "Hi").await.unwrap();
        assert_eq!(service.calls()[0].json.get("message_thread_id"), topic.as_ref());
    }
}

#[tokio::test]
async fn any_mix_of_marks_is_taken() {
    use proptest::prelude::*;
    use proptest::strategy::ValueTree as _;
    const PIECES: &[&str] = &[
        "*",
        "**",
        "_",
        "~~",
        "`",
        "```",
        "\n",
        "\n\n",
        "> ",
        "- ",
        "1. ",
        "    ",
        "[",
        "](https://a.test)",
        "<b>",
        "</i>",
        "|",
        "|-|\n",
        "&#0;",
        "😀",
        "word ",
        "http://a.test/é",
        "#",
        "\\",
        "\r",
    ];
    let (service, channel) = telegram().await;
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let texts = (prop::collection::vec(prop::sample::select(PIECES), 1..40), 1..150usize);
    for _ in 0..150 {
        let (pieces, times) = texts.new_tree(&mut runner).unwrap().current();
        let text = pieces.concat().repeat(times);
        assert!(tell(&*channel, &text).await.is_ok(), "{text:?}: {:?}", service.calls().pop());
    }
}

#[tokio::test]
async fn a_long_result_is_split_and_then_cut() {
    let (service, channel) = telegram().await;
    splits_and_then_cuts(&*channel, (&service, "/text"), 200).await;
}

#[tokio::test]
async fn errors_are_told_apart() {
    let (service, channel) = telegram().await;
    let cases = [
        (error(429, json!({"retry_after": 7})), true, Some(7.0), "busy"),
        (error(400, json!({"migrate_to_chat_id": -1009})), false, None, "chat_id to -1009"),
        (error(403, Value::Null), false, None, "/start (\"[secret]\")"),
        (error(401, Value::Null), false, None, "token"),
        (answer(200, json!({"ok": false, "error_code": 400})), false, None, "chat_id"),
    ];
    judges(&*channel, (&service, None), cases).await;
}

#[tokio::test]
async fn the_token_in_the_address_stays_out_of_errors() {
    let port = ClosedPort::reserve();
    let table = json!({"base_url": port.origin(), "token": "1:hunter2", "chat_id": 5});
    let channel = build("telegram", table).unwrap();
    let fault = tell(&*channel, "Hi").await.unwrap_err();
    assert!(fault.passes && !fault.message.contains("hunter2"), "{fault}");
    assert!(channel.pace() < telegram().await.1.pace(), "a group is slower than a person");
}

#[tokio::test]
async fn its_pace_is_within_the_rate_limit() {
    let (service, channel) = telegram().await;
    keeps_to(&*channel, (&service, None), (20, 60), || error(429, json!({"retry_after": 3}))).await;
}
