use std::time::Duration;

use rota_core::base::Tokens;
use rota_core::conversation::Message;
use rota_core::ports::{ModelFaultKind, ModelRequest, Stop};
use rota_providers::model::{Api, connect};
use rota_testkit::model_server::{self, Gate, ModelServer};
use serde_json::{Value, json};

use super::fixture::{
    Answer, KEY, MockProvider, call, endpoint, full_request, mixed_round, request, round, tool,
};

fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}], "usage": null})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

fn piece(index: Option<u64>, id: Option<&str>, name: Option<&str>, arguments: &str) -> Value {
    delta(
        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
    )
}

/// Says "Grüße 日本" and makes two calls. The last two events are the stop and the usage.
pub fn stream() -> Vec<Value> {
    let details = json!({"cached_tokens": 60, "cache_write_tokens": 30});
    vec![
        delta(json!({"role": "assistant", "content": "Grüße "})),
        delta(json!({"content": "日本"})),
        piece(Some(0), Some("a"), Some("s__look"), ""),
        piece(Some(1), Some("b"), Some("s__look"), ""),
        piece(Some(0), None, None, "{\"at\":"),
        piece(Some(0), None, None, "\"é\"}"),
        finish("tool_calls"),
        json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": details}}),
    ]
}

#[tokio::test]
async fn a_request_carries_every_setting_and_kind_of_message() {
    let provider = MockProvider::new(Api::OpenaiChat).await;
    let seen = provider.sent(full_request(&mixed_round(), &[tool("s__look")])).await;
    assert!(seen.head.starts_with("post /v1/chat/completions "), "{}", seen.head);
    assert!(seen.head.contains(&format!("authorization: bearer {KEY}\r\n")));
    let function = |arguments| json!({"name": "s__look", "arguments": arguments});
    let expected = json!({
        "model": "m", "stream": true, "stream_options": {"include_usage": true}, "max_tokens": 500,
        "reasoning_effort": "high", "service_tier": "auto", "tool_choice": "required",
        "tools": [{"type": "function", "function": {"name": "s__look", "description": "Does it.",
                   "parameters": {"type": "object", "properties": {}}}}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "hi"},
            {"role": "assistant", "content": "Looking.", "tool_calls": [
                {"id": "a", "type": "function", "function": function("{\"at\":1}")},
                {"id": "b", "type": "function", "function": function("{}")}]},
            {"role": "tool", "tool_call_id": "a", "content": "seen\n[image]"},
            {"role": "tool", "tool_call_id": "b", "content": "The tool reported an error.\nno"},
            {"role": "user", "content": [
                {"type": "text", "text": "An image from the result of tool call a:"},
                {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]}]});
    assert_eq!(seen.body, expected);
}

#[tokio::test]
async fn only_openai_is_sent_its_newer_fields() {
    let provider = MockProvider::new(Api::OpenaiChat).await;
    let (messages, cache_key) = ([Message::user("hi")], &"k".repeat(100));
    for (model, is_openai) in
        [("gpt-5.5", true), ("o3", true), ("gpt-oss:20b", false), ("olmo", false)]
    {
        let body =
            provider.sent(ModelRequest { model, cache_key, ..request(&messages, &[]) }).await.body;
        assert_eq!(body["max_completion_tokens"] == 500, is_openai, "{model}");
        assert_eq!(body["max_tokens"] == 500, !is_openai, "{model}");
        assert_eq!(body["prompt_cache_key"].as_str().map(str::len), is_openai.then_some(64));
    }
}

#[tokio::test]
async fn a_plain_reply_needs_no_ids_usage_or_reason() {
    let function = |arguments| json!({"name": "t", "arguments": arguments});
    let calls = json!([
        {"function": function(json!({"n": 1}))},
        {"id": "call_1", "function": function(json!("{oops"))},
        {"id": "call_1", "function": function(json!("[2]"))}]);
    let body = json!({"choices": [{"message": {"content": null, "tool_calls": calls}}]});
    let completion =
        MockProvider::new(Api::OpenaiChat).await.read(Answer::json(200, &body)).await.unwrap();
    let expected = [
        call("call_2", "t", json!({"n": 1})),
        call("call_1", "t", json!("{oops")),
        call("call_3", "t", json!("[2]")),
    ];
    assert_eq!(completion.reply.calls, expected);
    assert_eq!((completion.stop, completion.tokens), (Stop::Complete, None));
}

#[tokio::test]
async fn calls_are_told_apart_however_a_server_numbers_them() {
    let provider = MockProvider::new(Api::OpenaiChat).await;
    for (index, first, second) in [
        (Some(0), Some("a"), Some("b")),
        (None, Some("a"), Some("b")),
        (Some(0), None, None),
        (None, None, None),
    ] {
        let events = [
            piece(index, first, Some("t"), "{\"n\":"),
            piece(index, first, Some("t"), "{}}"),
            piece(index, second, Some("t"), "{\"n\":"),
            piece(index, None, None, "2}"),
            finish("stop"),
        ];
        let calls = provider.read(Answer::events(&events)).await.unwrap().reply.calls;
        let arguments: Vec<_> = calls.into_iter().map(|call| call.arguments).collect();
        assert_eq!(arguments, [json!({"n": {}}), json!({"n": 2})], "{index:?} {first:?}");
    }
}

#[tokio::test]
async fn done_ends_a_stream_that_gave_no_reason_but_not_one_that_gave_nothing() {
    let provider = MockProvider::new(Api::OpenaiChat).await;
    let said = format!("data: {}\n\ndata: [DONE]\n\n", delta(json!({"content": "hi"})));
    assert_eq!(provider.read(Answer::text(said)).await.unwrap().reply.text, "hi");
    let fault = provider.read(Answer::text("data: [DONE]\n\n")).await.unwrap_err();
    assert_eq!(fault.kind, ModelFaultKind::Busy);
}

#[tokio::test]
async fn an_unfinished_reply_says_why_and_lets_out_no_call() {
    let provider = MockProvider::new(Api::OpenaiChat).await;
    for (said, reason, stop) in [
        (json!({"content": "So"}), "length", Stop::Truncated),
        (json!({"content": "So"}), "content_filter", Stop::Refused),
        (json!({"refusal": "So"}), "stop", Stop::Refused),
    ] {
        let events = [delta(said), piece(Some(0), Some("a"), Some("t"), ""), finish(reason)];
        let completion = provider.read(Answer::events(&events)).await.unwrap();
        assert_eq!((completion.stop, completion.reply.text.as_str()), (stop, "So"));
        assert_eq!(completion.reply.calls, []);
    }
}

#[tokio::test]
async fn usage_is_never_read_as_less_than_was_billed() {
    let provider = MockProvider::new(Api::OpenaiChat).await;
    for (input, output, total, expected) in [(0, 0, 0, None), (10, 2, 50, Some(40))] {
        let usage =
            json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": total});
        let events = [finish("stop"), json!({"usage": usage})];
        let tokens = provider.read(Answer::events(&events)).await.unwrap().tokens;
        assert_eq!(tokens.map(|tokens| tokens.output), expected);
    }
}

#[tokio::test]
async fn reasoning_goes_back_only_to_the_model_that_wrote_it() {
    let provider = MockProvider::new(Api::OpenaiChat).await;
    let detail = |text, signature| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let signed = json!({"google": {"thought_signature": "g"}});
    let events = [
        delta(json!({"reasoning_content": "a", "reasoning_details": [detail("a", None)]})),
        delta(json!({"reasoning_content": "b", "reasoning_details": [detail("b", Some("s"))]})),
        delta(json!({"tool_calls": [{"function": {"name": "t"}, "extra_content": signed}]})),
        finish("tool_calls"),
    ];
    let messages = round(provider.read(Answer::events(&events)).await.unwrap().reply);
    let own = &provider.sent(request(&messages, &[])).await.body["messages"][1];
    assert_eq!((&own["reasoning_content"], &own["content"]), (&json!("ab"), &json!("")));
    assert_eq!(own["reasoning_details"], json!([detail("ab", Some("s"))]));
    assert_eq!(own["tool_calls"][0]["extra_content"], signed);
    let other = provider
        .sent(ModelRequest { model: "n", ..request(&messages, &[]) })
        .await
        .body
        .to_string();
    assert!(!other.contains("reasoning") && !other.contains("signature"), "{other}");
}

#[tokio::test]
async fn the_scripted_server_speaks_this_api() {
    use model_server::Answer;
    let (server, gate) = (ModelServer::start().await, Gate::default());
    server.script([
        Answer::call("s__look", json!({"at": 1})).tokens(5, 6).held_by(&gate),
        Answer::error(429, "rate_limit_exceeded").header("retry-after", "3"),
    ]);
    server.answer_with(|body| Answer::truncated(body["messages"][0]["content"].as_str().unwrap()));
    let model =
        connect(rota_testkit::http::client(), endpoint(Api::OpenaiChat, &server.base_url()))
            .unwrap();
    let messages = [Message::user("hi")];
    let ask = || model.complete(request(&messages, &[]));

    let (first, ()) = tokio::join!(ask(), async {
        server.wait_for(1).await;
        gate.open();
    });
    let first = first.unwrap();
    assert_eq!(first.reply.calls, [call("call_0_0", "s__look", json!({"at": 1}))]);
    assert_eq!(first.tokens, Some(Tokens { input: 5, output: 6, ..Tokens::default() }));
    assert_eq!(ask().await.unwrap_err().retry_after, Some(Duration::from_secs(3)));
    let echo = ask().await.unwrap();
    assert_eq!((echo.stop, echo.reply.text.as_str()), (Stop::Truncated, "hi"));
    assert_eq!(model.list_models().await.unwrap()[0].name, ModelServer::MODEL);
}

#[tokio::test]
async fn thinking_at_the_start_of_the_text_is_replayed_and_is_no_part_of_the_answer() {
    let provider = MockProvider::new(Api::OpenaiChat).await;
    for (written, answer) in [
        ("\n<think>Hm.</think>\n\nYes.", "Yes."),
        ("Write <think>so</think>.", "Write <think>so</think>."),
    ] {
        let events = [delta(json!({"content": written})), finish("stop")];
        let reply = provider.read(Answer::events(&events)).await.unwrap().reply;
        assert_eq!(reply.text, answer);
        let sent = provider.sent(request(&round(reply), &[])).await;
        assert_eq!(sent.body["messages"][1]["content"], written);
    }
}

#[tokio::test]
async fn a_server_that_refuses_to_stream_is_asked_once_more_without() {
    let (provider, messages) = (MockProvider::new(Api::OpenaiChat).await, [Message::user("hi")]);
    for refusal in [
        json!({"error": {"message": "Streaming is not supported"}}),
        json!({"detail": [{"type": "extra_forbidden", "loc": ["body", "stream_options"]}]}),
    ] {
        let (completion, again) =
            tokio::join!(provider.model.complete(request(&messages, &[])), async {
                provider.serve(Answer::json(400, &refusal)).await;
                provider.serve(Answer::ok()).await.body
            });
        assert_eq!(completion.unwrap().reply.text, "ok");
        assert!(again["model"] == "m" && !again.to_string().contains("stream"), "{again}");
    }
    let other = Answer::json(400, &json!({"error": "upstream said no"}));
    assert_eq!(provider.read(other).await.unwrap_err().kind, ModelFaultKind::Rejected);
}

/// The rules are those of `validator.py` in mistral-common, of LiteLLM's adapter for DeepSeek, and
/// of https://ai.google.dev/gemini-api/docs/thought-signatures.
#[tokio::test]
async fn another_models_calls_are_sent_in_the_form_that_each_maker_demands() {
    let (provider, messages) = (MockProvider::new(Api::OpenaiChat).await, mixed_round());
    let sent = async |model| {
        provider.sent(ModelRequest { model, ..request(&messages, &[]) }).await.body["messages"]
            .take()
    };
    assert_eq!(sent("deepseek-v4-pro").await[1]["reasoning_content"], " ");

    let calls = sent("gemini-3.5-flash").await[1]["tool_calls"].take();
    let signature = &calls[0]["extra_content"]["google"]["thought_signature"];
    assert_eq!(signature, "skip_thought_signature_validator");
    assert_eq!(calls[1].get("extra_content"), None);

    let mistral = sent("mistral-large-latest").await;
    let roles: Vec<_> = mistral.as_array().unwrap().iter().map(|it| &it["role"]).collect();
    assert_eq!(roles, ["user", "assistant", "tool", "tool", "assistant", "user"]);
    for place in 0..2 {
        let id = mistral[1]["tool_calls"][place]["id"].as_str().unwrap();
        assert!(id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()), "{id}");
        assert_eq!(mistral[2 + place]["tool_call_id"], id);
    }
}

/// Ollama counts 2,050 tokens of any longer prompt in https://github.com/ollama/ollama/issues/17889.
/// The fingerprint is from its `openai/openai.go`.
#[tokio::test]
async fn a_prompt_that_ollama_cut_is_too_long() {
    let provider = MockProvider::new(Api::OpenaiChat).await;
    for (words, fingerprint, is_cut) in
        [(8000, "fp_ollama", true), (2000, "fp_ollama", false), (8000, "other", false)]
    {
        let answer = json!({"system_fingerprint": fingerprint, "choices": [{"message": {"content": "Eh?"}}],
            "usage": {"prompt_tokens": 2050, "completion_tokens": 2}});
        let messages = [Message::user("word ".repeat(words))];
        let outcome =
            provider.exchange(request(&messages, &[]), Answer::json(200, &answer)).await.0;
        assert_eq!(outcome.err().map(|it| it.kind), is_cut.then_some(ModelFaultKind::TooLong));
    }
}
