//! What holds for every API, however the bytes arrive.

use rota_core::base::Tokens;
use rota_core::conversation::Message;
use rota_core::ports::{ModelFaultKind, Stop};
use rota_providers::model::Api;
use serde_json::{Value, json};

use super::fixture::{APIS, Answer, MockProvider, call, request};
use super::{anthropic, chat, responses};

/// The same reply in each API, and how many events it takes to say that it is whole.
fn stream(api: Api) -> (Vec<Value>, usize) {
    let (events, optional) = match api {
        Api::OpenaiChat => (chat::stream(), 1),
        Api::OpenaiResponses => (responses::stream(), 0),
        Api::Anthropic => (anthropic::stream(), 1),
    };
    let needed = events.len() - optional;
    (events, needed)
}

#[tokio::test]
async fn a_reply_is_the_same_wherever_it_is_split() {
    for api in APIS {
        let provider = MockProvider::new(api).await;
        for chunk_size in [1, 2, 7, 1000] {
            let answer = Answer { chunk_size, ..Answer::events(&stream(api).0) };
            let completion = provider.read(answer).await.unwrap();
            assert_eq!(
                (completion.stop, completion.reply.text.as_str()),
                (Stop::Complete, "Grüße 日本")
            );
            let calls = [call("a", "s__look", json!({"at": "é"})), call("b", "s__look", json!({}))];
            assert_eq!(completion.reply.calls, calls, "{api:?}");
            assert_eq!(
                completion.tokens,
                Some(Tokens { input: 100, cached: 60, cache_write: 30, output: 7 })
            );
        }
    }
}

#[tokio::test]
async fn a_stream_that_breaks_off_is_interrupted_until_the_reply_is_whole() {
    for api in APIS {
        let (provider, (events, needed)) = (MockProvider::new(api).await, stream(api));
        for count in 1..events.len() {
            for (ends, torn) in
                [(true, ""), (false, ""), (true, "data: {\"ty"), (false, "data: {\"ty")]
            {
                let mut answer = Answer { ends, ..Answer::events(&events[..count]) };
                answer.body.extend(torn.as_bytes());
                let outcome = provider.read(answer).await;
                if count < needed {
                    let fault = outcome.unwrap_err();
                    // The other two streams open with one event that holds no output.
                    let has_output = count > 1 || api == Api::OpenaiChat;
                    let kind =
                        if has_output { ModelFaultKind::Interrupted } else { ModelFaultKind::Busy };
                    assert_eq!(fault.kind, kind, "{api:?} after {count}");
                    assert!(fault.message.contains("broke off"), "{fault}");
                } else {
                    assert_eq!(outcome.unwrap().reply.calls.len(), 2, "{api:?}");
                }
            }
        }
    }
}

#[tokio::test]
async fn a_reply_in_another_format_points_at_the_settings() {
    for api in APIS {
        let provider = MockProvider::new(api).await;
        for body in ["", "<html>hello</html>", "{}", "[1]", "{\"choices\": [", "data: nope\n\n"] {
            let fault = provider.read(Answer::text(body)).await.unwrap_err();
            let may_be_billed = fault.kind == ModelFaultKind::Interrupted;
            assert!(
                fault.kind.passes() && may_be_billed == body.starts_with('{'),
                "{api:?} {body}"
            );
            assert!(fault.message.contains("base_url"), "{api:?} {body}: {fault}");
        }
    }
}

/// The forms are those of `ChatCompletion` and `Response` in openai-python, and of `Usage` in
/// anthropic-sdk-python.
#[tokio::test]
async fn the_tier_that_served_is_read() {
    for api in APIS {
        let (provider, (mut events, _)) = (MockProvider::new(api).await, stream(api));
        let last = events.len() - 1;
        let place = match api {
            Api::OpenaiChat => &mut events[0],
            Api::OpenaiResponses => &mut events[last]["response"],
            Api::Anthropic => &mut events[0]["message"]["usage"],
        };
        place["service_tier"] = "priority".into();
        let completion = provider.read(Answer::events(&events)).await.unwrap();
        assert_eq!(completion.service_tier.as_deref(), Some("priority"), "{api:?}");
    }
}

/// The field is `inference_geo` in the type `Usage` of Anthropic's SDK.
#[tokio::test]
async fn the_region_that_served_is_read() {
    let (provider, mut events) = (MockProvider::new(Api::Anthropic).await, anthropic::stream());
    events[0]["message"]["usage"]["inference_geo"] = "us".into();
    assert_eq!(provider.read(Answer::events(&events)).await.unwrap().region.as_deref(), Some("us"));
}

#[tokio::test]
async fn a_figure_of_the_wrong_type_leaves_the_whole_usage_unknown() {
    for (api, from_the_end, usage, fields) in [
        (
            Api::OpenaiChat,
            0,
            "/usage",
            ["completion_tokens", "total_tokens", "prompt_tokens_details"],
        ),
        (
            Api::OpenaiResponses,
            0,
            "/response/usage",
            ["input_tokens", "output_tokens", "input_tokens_details"],
        ),
        (
            Api::Anthropic,
            1,
            "/usage",
            ["output_tokens", "cache_creation_input_tokens", "inference_geo"],
        ),
    ] {
        let provider = MockProvider::new(api).await;
        for field in fields {
            let (mut events, _) = stream(api);
            let event = events.iter_mut().nth_back(from_the_end).unwrap();
            event.pointer_mut(usage).unwrap()[field] = json!(["900"]);
            let completion = provider.read(Answer::events(&events)).await.unwrap();
            assert_eq!(completion.tokens, None, "{api:?} {field}");
        }
    }
}

/// Replaces each value of each event in turn with one of the wrong type.
#[tokio::test]
async fn a_malformed_event_never_panics_or_yields_a_call_without_an_id() {
    fn pointers(value: &Value, at: &str) -> Vec<String> {
        let children: Vec<(String, &Value)> = match value {
            Value::Object(map) => map.iter().map(|(key, child)| (key.clone(), child)).collect(),
            Value::Array(list) => {
                list.iter().enumerate().map(|(n, child)| (n.to_string(), child)).collect()
            }
            _ => Vec::new(),
        };
        let below =
            children.into_iter().flat_map(|(key, child)| pointers(child, &format!("{at}/{key}")));
        below.chain([at.to_owned()]).collect()
    }
    for api in APIS {
        let (provider, events) = (MockProvider::new(api).await, json!(stream(api).0));
        for pointer in pointers(&events, "").iter().filter(|pointer| !pointer.is_empty()) {
            for wrong in [json!(u64::MAX), json!([null])] {
                let mut events = events.clone();
                *events.pointer_mut(pointer).unwrap() = wrong;
                match provider.read(Answer::events(events.as_array().unwrap())).await {
                    Ok(done) => assert!(done.reply.calls.iter().all(|call| !call.id.is_empty())),
                    Err(fault) => assert_eq!(fault.kind, ModelFaultKind::Interrupted, "{pointer}"),
                }
            }
        }
    }
}

#[tokio::test]
async fn an_endless_event_is_cut_off() {
    let answer = Answer::text(format!("data: {}", "x".repeat(17 << 20)));
    let fault = MockProvider::new(Api::OpenaiChat).await.read(answer).await.unwrap_err();
    assert!(fault.message.contains("too large"), "{fault}");
}

#[tokio::test]
async fn a_provider_that_falls_silent_is_given_up_on() {
    let (provider, messages) = (MockProvider::new(Api::OpenaiChat).await, [Message::user("hi")]);
    for (begins, kind) in [(false, ModelFaultKind::Silent), (true, ModelFaultKind::Interrupted)] {
        let (outcome, _open) =
            tokio::join!(provider.model.complete(request(&messages, &[])), async {
                let (mut stream, _) = provider.accept().await;
                if begins {
                    Answer { ends: false, ..Answer::events(&chat::stream()[..1]) }
                        .write(&mut stream)
                        .await;
                }
                tokio::time::pause();
                stream
            });
        tokio::time::resume();
        let fault = outcome.unwrap_err();
        assert_eq!(fault.kind, kind);
        assert!(fault.message.contains("sent nothing"), "{fault}");
    }
}
