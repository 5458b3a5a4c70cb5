use rota_core::ports::{ModelRequest, Stop};
use rota_providers::model::Api;
use serde_json::{Value, json};

use super::fixture::{Answer, MockProvider, full_request, mixed_round, request, round, tool};

fn message(phase: &str, text: &str) -> Value {
    json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": phase,
           "content": [{"type": "output_text", "text": text, "annotations": []}]})
}

fn output() -> Vec<Value> {
    let call = |id: &str, arguments| json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": "s__look", "arguments": arguments});
    vec![
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}),
        message("commentary", "Grüße 日本"),
        call("a", "{\"at\":\"é\"}"),
        call("b", "{}"),
    ]
}

/// Says "Grüße 日本" and makes two calls. The last event ends the reply.
pub fn stream() -> Vec<Value> {
    let usage = json!({"input_tokens": 100, "output_tokens": 7, "total_tokens": 107,
                       "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}});
    let mut events = vec![
        json!({"type": "response.created", "response": {"status": "in_progress", "error": null}}),
        json!({"type": "response.output_item.added", "item": {"type": "reasoning", "encrypted_content": "se"}}),
        json!({"type": "response.output_text.delta", "delta": "Grüße"}),
    ];
    events.extend(
        output().iter().map(|item| json!({"type": "response.output_item.done", "item": item})),
    );
    events.push(json!({"type": "response.completed", "response": {"status": "completed", "output": [], "usage": usage}}));
    events
}

#[tokio::test]
async fn a_request_carries_every_setting_and_kind_of_message() {
    let provider = MockProvider::new(Api::OpenaiResponses).await;
    let seen = provider.sent(full_request(&mixed_round(), &[tool("s__look")])).await;
    assert!(seen.head.starts_with("post /v1/responses "), "{}", seen.head);
    let expected = json!({
        "model": "m", "stream": true, "store": false, "max_output_tokens": 500,
        "instructions": "Be brief.", "include": ["reasoning.encrypted_content"],
        "reasoning": {"effort": "high"}, "service_tier": "auto", "prompt_cache_key": "plan-1",
        "tool_choice": "required",
        "tools": [{"type": "function", "name": "s__look", "description": "Does it.", "strict": false,
                   "parameters": {"type": "object", "properties": {}}}],
        "input": [
            {"type": "message", "role": "user", "content": "hi"},
            {"type": "message", "role": "assistant", "content": "Looking."},
            {"type": "function_call", "call_id": "a", "name": "s__look", "arguments": "{\"at\":1}"},
            {"type": "function_call", "call_id": "b", "name": "s__look", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": [
                {"type": "input_text", "text": "seen"},
                {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "auto"}]},
            {"type": "function_call_output", "call_id": "b", "output": "The tool reported an error.\nno"}]});
    assert_eq!(seen.body, expected);
}

#[tokio::test]
async fn reasoning_goes_back_verbatim_and_only_to_the_model_that_wrote_it() {
    let provider = MockProvider::new(Api::OpenaiResponses).await;
    let messages = round(provider.read(Answer::events(&stream())).await.unwrap().reply);
    let own = provider.sent(request(&messages, &[])).await.body;
    assert_eq!(own["input"].as_array().unwrap()[1..5], output());
    let other =
        provider.sent(ModelRequest { model: "gpt-4.1", ..request(&messages, &[]) }).await.body;
    assert_eq!(other["input"][1]["content"], "Grüße 日本");
    assert!(!other.to_string().contains("encrypted"), "{other}");
}

#[tokio::test]
async fn a_reply_whose_ids_were_used_before_goes_back_in_plain_form() {
    let provider = MockProvider::new(Api::OpenaiResponses).await;
    let once = round(provider.read(Answer::events(&stream())).await.unwrap().reply);
    let body = provider.sent(request(&[once.clone(), once].concat(), &[])).await.body;
    assert_eq!(body.to_string().matches("sealed").count(), 1);
}

#[tokio::test]
async fn the_answer_is_the_text_and_commentary_is_not() {
    let output = [message("commentary", "Let me see."), message("final_answer", "Four.")];
    let events = [json!({"type": "response.completed", "response": {"output": output}})];
    let completion =
        MockProvider::new(Api::OpenaiResponses).await.read(Answer::events(&events)).await;
    assert_eq!(completion.unwrap().reply.text, "Four.");
}

#[tokio::test]
async fn an_unfinished_reply_says_why_and_lets_out_no_call() {
    let provider = MockProvider::new(Api::OpenaiResponses).await;
    for (reason, stop) in
        [("max_output_tokens", Stop::Truncated), ("content_filter", Stop::Refused)]
    {
        let response = json!({"status": "incomplete", "incomplete_details": {"reason": reason}, "output": output()});
        let events = [json!({"type": "response.incomplete", "response": response})];
        let completion = provider.read(Answer::events(&events)).await.unwrap();
        assert_eq!(
            (completion.stop, completion.reply.calls, completion.reply.native),
            (stop, vec![], None)
        );
    }
    let refusal = json!({"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]});
    let completion = provider.read(Answer::json(200, &refusal)).await.unwrap();
    assert_eq!((completion.stop, completion.reply.text.as_str()), (Stop::Refused, "No."));
}

#[tokio::test]
async fn a_reply_that_stops_at_the_limit_is_truncated_whatever_its_status() {
    let provider = MockProvider::new(Api::OpenaiResponses).await;
    for (output_tokens, stop) in [(499, Stop::Complete), (500, Stop::Truncated)] {
        let usage = json!({"input_tokens": 1, "output_tokens": output_tokens});
        let response = json!({"status": "completed", "output": output(), "usage": usage});
        assert_eq!(provider.read(Answer::json(200, &response)).await.unwrap().stop, stop);
    }
}
