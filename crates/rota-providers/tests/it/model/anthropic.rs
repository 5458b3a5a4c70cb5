use rota_core::conversation::{Message, ToolSpec};
use rota_core::ports::{ModelRequest, Stop};
use rota_providers::model::Api;
use serde_json::{Value, json};

use super::fixture::{Answer, KEY, MockProvider, full_request, mixed_round, request, round, tool};

/// Says "Grüße 日本" and makes two calls. The last two events are the stop and the end.
pub fn stream() -> Vec<Value> {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta =
        |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let call = |id| json!({"type": "tool_use", "id": id, "name": "s__look", "input": {}});
    let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"content": [], "usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        delta(0, json!({"type": "thinking_delta", "thinking": "Hm"})),
        delta(0, json!({"type": "thinking_delta", "thinking": "m."})),
        delta(0, json!({"type": "signature_delta", "signature": "signed"})),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "ping"}),
        start(1, json!({"type": "redacted_thinking", "data": "opaque"})),
        start(2, json!({"type": "text", "text": ""})),
        delta(2, json!({"type": "text_delta", "text": "Grüße 日本"})),
        start(3, call("a")),
        delta(3, json!({"type": "input_json_delta", "partial_json": "{\"at\":"})),
        delta(3, json!({"type": "input_json_delta", "partial_json": "\"é\"}"})),
        start(4, json!({"type": "text", "text": ""})),
        start(5, call("b")),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7, "input_tokens": null}}),
        json!({"type": "message_stop"}),
    ]
}

#[tokio::test]
async fn a_request_carries_every_setting_and_kind_of_message() {
    let provider = MockProvider::new(Api::Anthropic).await;
    let messages = [mixed_round(), vec![Message::user("Also this.")]].concat();
    let seen = provider.sent(full_request(&messages, &[tool("s__look")])).await;
    assert!(seen.head.contains(&format!("x-api-key: {KEY}\r\n")));
    assert!(seen.head.contains("anthropic-version: 2026-10-21\r\n"));
    let mark = json!({"type": "ephemeral"});
    let expected = json!({
        "model": "m", "stream": true, "max_tokens": 500, "output_config": {"effort": "high"},
        "service_tier": "auto", "tool_choice": {"type": "any"},
        "system": [{"type": "text", "text": "Be brief.", "cache_control": mark}],
        "tools": [{"name": "s__look", "description": "Does it.", "cache_control": mark,
                   "input_schema": {"type": "object", "properties": {}}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "hi", "cache_control": mark}]},
            {"role": "assistant", "content": [
                {"type": "text", "text": "Looking."},
                {"type": "tool_use", "id": "a", "name": "s__look", "input": {"at": 1}},
                {"type": "tool_use", "id": "b", "name": "s__look", "input": {}}]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "a", "is_error": false, "content": [
                    {"type": "text", "text": "seen"},
                    {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}]},
                {"type": "tool_result", "tool_use_id": "b", "is_error": true, "content": "no"},
                {"type": "text", "text": "Also this.", "cache_control": mark}]}]});
    assert_eq!(seen.body, expected);

    let long = [mixed_round(), mixed_round(), mixed_round()].concat();
    let body = provider.sent(full_request(&long, &[tool("s__look")])).await.body;
    assert_eq!(body.to_string().matches("cache_control").count(), 4);
}

#[tokio::test]
async fn the_base_url_may_have_the_version_or_not() {
    for (path, target) in [
        ("", "/v1/messages"),
        ("/v1/", "/v1/messages"),
        ("/gate?team=1", "/gate/v1/messages?team=1"),
    ] {
        let seen = MockProvider::at(Api::Anthropic, path)
            .await
            .sent(request(&[Message::user("hi")], &[]))
            .await;
        assert!(seen.head.starts_with(&format!("post {target} ")), "{}", seen.head);
    }
}

#[tokio::test]
async fn thinking_goes_back_verbatim_round_after_round_and_through_storage() {
    let provider = MockProvider::new(Api::Anthropic).await;
    let mut messages = round(provider.read(Answer::events(&stream())).await.unwrap().reply);
    let again = [
        json!({"type": "thinking", "thinking": "", "signature": "later"}),
        json!({"type": "text", "text": "So."}),
    ];
    let answer = Answer::json(200, &json!({"content": again, "stop_reason": "end_turn"}));
    let reply = provider.exchange(request(&messages, &[]), answer).await.0.unwrap().reply;
    messages.extend([Message::Assistant(reply), Message::user("Go on.")]);

    let stored: Vec<Message> = serde_json::from_str(&json!(messages).to_string()).unwrap();
    let body = provider.sent(request(&stored, &[])).await.body;
    let first = json!([
        {"type": "thinking", "thinking": "Hmm.", "signature": "signed"},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "text", "text": "Grüße 日本"},
        {"type": "tool_use", "id": "a", "name": "s__look", "input": {"at": "é"}},
        {"type": "tool_use", "id": "b", "name": "s__look", "input": {}}]);
    assert_eq!(body["messages"][1]["content"], first);
    assert_eq!(body["messages"][3]["content"], json!(again));
}

#[tokio::test]
async fn thinking_is_left_out_once_the_provider_would_refuse_it() {
    let provider = MockProvider::new(Api::Anthropic).await;
    let messages = round(provider.read(Answer::events(&stream())).await.unwrap().reply);
    let edited = |from, to| -> Vec<Message> {
        serde_json::from_str(&json!(messages).to_string().replace(from, to)).unwrap()
    };
    for changed in [
        ModelRequest { model: "n", ..request(&messages, &[]) },
        ModelRequest { system: "New rules.", ..request(&messages, &[]) },
        request(&messages, &[tool("s__new")]),
        request(&edited("\"hi\"", "\"ho\""), &[]),
        request(&edited("Hmm.", "[masked]"), &[]),
    ] {
        let body = provider.sent(changed).await.body;
        let blocks = body["messages"][1]["content"].as_array().unwrap();
        let kinds: Vec<_> = blocks.iter().map(|block| &block["type"]).collect();
        assert_eq!(kinds, ["text", "tool_use", "tool_use"]);
    }
}

#[tokio::test]
async fn a_parameter_with_a_forbidden_name_is_renamed_both_ways() {
    let provider = MockProvider::new(Api::Anthropic).await;
    let input_schema =
        json!({"properties": {"$filter": {}, "top": {}}, "required": ["$filter"]}).into();
    let (tools, hi) = ([ToolSpec { input_schema, ..tool("s__find") }], [Message::user("hi")]);
    let schema = &provider.sent(request(&hi, &tools)).await.body["tools"][0]["input_schema"];
    let wire = schema["required"][0].as_str().unwrap();
    assert!(wire.starts_with("_filter_"), "{wire}");
    assert_eq!(schema["properties"], json!({wire: {"title": "$filter"}, "top": {}}));

    let input = json!({wire: "x", "top": 1});
    let content = json!([{"type": "tool_use", "id": "a", "name": "s__find", "input": input}]);
    let answer = Answer::json(200, &json!({"content": content}));
    let reply = provider.exchange(request(&hi, &tools), answer).await.0.unwrap().reply;
    assert_eq!(reply.calls[0].arguments, json!({"$filter": "x", "top": 1}));
    assert_eq!(
        provider.sent(request(&round(reply), &tools)).await.body["messages"][1]["content"],
        content
    );
}

#[tokio::test]
async fn an_unfinished_reply_says_why_and_lets_out_no_call() {
    let provider = MockProvider::new(Api::Anthropic).await;
    for (reason, stop) in [
        ("max_tokens", Stop::Truncated),
        ("model_context_window_exceeded", Stop::Truncated),
        ("refusal", Stop::Refused),
    ] {
        let mut events = stream();
        events.iter_mut().rev().nth(1).unwrap()["delta"]["stop_reason"] = reason.into();
        let completion = provider.read(Answer::events(&events)).await.unwrap();
        assert_eq!((completion.stop, completion.reply.calls), (stop, vec![]));
        assert_eq!(completion.tokens.unwrap().output, 7);
    }
}
