//! Tools and past turns that a provider would refuse as they are.

use std::collections::HashSet;

use rota_core::conversation::{Content, Message, Native, Reply, ToolOutput};
use rota_providers::model::Api;
use serde_json::{Value, json};

use super::fixture::{APIS, Answer, MockProvider, call, request, result, round, tool};

/// Every string under one of `keys`, at any depth, in order.
fn strings<'a>(value: &'a Value, keys: &[&str]) -> Vec<&'a str> {
    match value {
        Value::Array(list) => list.iter().flat_map(|item| strings(item, keys)).collect(),
        Value::Object(map) => map
            .iter()
            .flat_map(|(key, child)| match child.as_str() {
                Some(text) if keys.contains(&key.as_str()) => vec![text],
                _ => strings(child, keys),
            })
            .collect(),
        _ => Vec::new(),
    }
}

fn is_plain(name: &str, max_length: usize) -> bool {
    let fits = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    (1..=max_length).contains(&name.len()) && name.chars().all(fits)
}

#[tokio::test]
async fn any_tool_name_is_offered_and_called_and_keeps_its_spelling_when_withdrawn() {
    let long = format!("s__{}", "x".repeat(80));
    let tools = ["s__a_b", "s__a.b", "文件__读", "文件__写", &long].map(tool);
    let hi = [Message::user("hi")];
    for api in APIS {
        let provider = MockProvider::new(api).await;
        let body = provider.sent(request(&hi, &tools)).await.body;
        let names = strings(&body["tools"], &["name"]);
        assert_eq!(names.iter().collect::<HashSet<_>>().len(), tools.len());
        assert_eq!(strings(&body["tools"], &["description"])[2], "Also called 文件__读. Does it.");
        for (tool, name) in tools.iter().zip(names) {
            assert!(is_plain(name, 64), "{name}");
            let answer = json!({
                "choices": [{"message": {"tool_calls": [{"function": {"name": name}}]}}],
                "output": [{"type": "function_call", "name": name}],
                "content": [{"type": "tool_use", "name": name}]});
            let (completion, _) =
                provider.exchange(request(&hi, &tools), Answer::json(200, &answer)).await;
            let reply = completion.unwrap().reply;
            assert_eq!(reply.calls, [call("call_1", &tool.name, json!({}))]);
            let later = provider.sent(request(&round(reply), &[])).await.body;
            assert_eq!(strings(&later, &["name"]), [name]);
            assert!(later.get("tools").is_none() && later.get("tool_choice").is_none());
        }
    }
}

#[tokio::test]
async fn another_providers_calls_get_ids_that_are_allowed_unique_and_matched() {
    let calls = vec![call("call_1", "t", json!("{oops")), call(&"é|".repeat(40), "", json!({}))];
    let native = Some(Native { origin: "elsewhere".into(), blocks: json!([{"type": "foreign"}]) });
    let once = round(Reply { text: String::new(), calls, native });
    let messages = [once.clone(), once.clone(), once].concat();
    for api in APIS {
        let body = MockProvider::new(api).await.sent(request(&messages, &[])).await.body;
        let ids = strings(&body, &["id", "call_id", "tool_call_id", "tool_use_id"]);
        assert_eq!((ids.len(), ids.iter().collect::<HashSet<_>>().len()), (12, 6), "{ids:?}");
        assert!(ids.chunks(4).all(|round| round[..2] == round[2..]), "{ids:?}");
        let max_length = if api == Api::OpenaiChat { 40 } else { 64 };
        assert!(ids.iter().all(|id| is_plain(id, max_length)), "{ids:?}");
        assert!(strings(&body, &["name"]).iter().all(|name| is_plain(name, 64)));
        assert!(!body.to_string().contains("foreign") && !body.to_string().contains("oops"));
    }
}

#[tokio::test]
async fn nothing_blank_or_unshowable_is_sent() {
    let svg = Content::Image { media_type: "image/svg+xml".into(), data: "AAAA".into() };
    let calls = ["a", "b", "c"].map(|id| call(id, "t", json!({}))).into();
    let messages = [
        Message::user(" "),
        Message::Assistant(Reply::default()),
        Message::Assistant(Reply { text: "Now.".into(), calls, native: None }),
        result("a", ToolOutput::text("")),
        result("b", ToolOutput { structured: Some(json!({"n": 1})), ..ToolOutput::default() }),
        result("c", ToolOutput { content: vec![svg], ..ToolOutput::default() }),
    ];
    for api in APIS {
        let body = MockProvider::new(api).await.sent(request(&messages, &[])).await.body;
        let expected =
            ["(empty)", "Now.", "(empty)", "{\"n\":1}", "[image/svg+xml, which cannot be shown]"];
        assert_eq!(strings(&body, &["content", "text", "output"]), expected, "{api:?}");
    }
}

#[tokio::test]
async fn structured_content_follows_text_that_does_not_repeat_it() {
    let provider = MockProvider::new(Api::OpenaiChat).await;
    for (texts, structured, expected) in [
        (&["Found 1."][..], json!({"ids": [7]}), "Found 1.\n{\"ids\":[7]}"),
        (&["{ \"a\": 1, \"b\": 2 }"], json!({"b": 2, "a": 1}), "{ \"a\": 1, \"b\": 2 }"),
        (&["42"], json!({"content": "42"}), "42"),
        (&["a", "b"], json!({"result": ["a", "b"]}), "a\nb"),
        (&[], json!({"result": []}), "{\"result\":[]}"),
    ] {
        let content = texts.iter().copied().map(Content::text).collect();
        let output = ToolOutput { content, structured: Some(structured), is_error: false };
        let body = provider.sent(request(&[result("a", output)], &[])).await.body;
        assert_eq!(body["messages"][0]["content"], expected);
    }
}
