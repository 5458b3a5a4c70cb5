use rota_core::ports::{ListedModel, ModelFaultKind};
use rota_providers::model::Api;
use serde_json::json;

use super::fixture::{Answer, MockProvider};

fn listed(name: &str, context_tokens: Option<u32>, max_output_tokens: Option<u32>) -> ListedModel {
    ListedModel { name: name.into(), efforts: None, context_tokens, max_output_tokens }
}

#[tokio::test]
async fn limits_are_read_wherever_a_server_puts_them() {
    let provider = MockProvider::new(Api::OpenaiChat).await;
    let page = json!({"data": [
        {"id": "plain"},
        {"id": "vllm", "max_model_len": 8192},
        {"id": "routed", "context_length": 9000, "top_provider": {"max_completion_tokens": 100}},
        {"name": "no id"}]});
    let (models, seen) =
        tokio::join!(provider.model.list_models(), provider.serve(Answer::json(200, &page)));
    assert!(seen.head.starts_with("get /v1/models "), "{}", seen.head);
    let expected = [
        listed("plain", None, None),
        listed("vllm", Some(8192), None),
        listed("routed", Some(9000), Some(100)),
    ];
    assert_eq!(models.unwrap(), expected);
}

#[tokio::test]
async fn anthropic_is_read_page_by_page_with_its_efforts() {
    let provider = MockProvider::new(Api::Anthropic).await;
    let effort = json!({"supported": true, "low": {"supported": true}, "max": {"supported": false}, "xhigh": null});
    let model = json!({"id": "a", "max_input_tokens": 200, "max_tokens": 64, "capabilities": {"effort": effort}});
    let (models, seen) = tokio::join!(provider.model.list_models(), async {
        provider
            .serve(Answer::json(200, &json!({"data": [model], "has_more": true, "last_id": "a"})))
            .await;
        provider
            .serve(Answer::json(
                200,
                &json!({"data": [{"id": "b"}], "has_more": false, "last_id": "b"}),
            ))
            .await
    });
    assert!(seen.head.starts_with("get /v1/models?after_id=a "), "{}", seen.head);
    let first =
        ListedModel { efforts: Some(vec!["low".into()]), ..listed("a", Some(200), Some(64)) };
    assert_eq!(models.unwrap(), [first, listed("b", None, None)]);
}

#[tokio::test]
async fn a_refusal_or_a_page_that_is_no_list_is_a_fault() {
    let provider = MockProvider::new(Api::OpenaiResponses).await;
    for (status, kind) in [(401, ModelFaultKind::Auth), (200, ModelFaultKind::Busy)] {
        let (models, _) = tokio::join!(
            provider.model.list_models(),
            provider.serve(Answer::json(status, &json!({})))
        );
        assert_eq!(models.unwrap_err().kind, kind);
    }
}

/// The forms are those of `toListCompletion` and `ProcessModelResponse` in Ollama's source.
#[tokio::test]
async fn ollama_is_asked_for_the_context_of_its_loaded_models() {
    let provider = MockProvider::new(Api::OpenaiChat).await;
    let data = ["qwen3:4b", "idle:latest"].map(|id| json!({"id": id, "owned_by": "library"}));
    let loaded = json!({"models": [{"name": "qwen3:4b", "context_length": 4096}]});
    let (models, seen) = tokio::join!(provider.model.list_models(), async {
        provider.serve(Answer::json(200, &json!({"data": data}))).await;
        provider.serve(Answer::json(200, &loaded)).await
    });
    assert!(seen.head.starts_with("get /api/ps "), "{}", seen.head);
    let expected = [listed("qwen3:4b", Some(4096), None), listed("idle:latest", None, None)];
    assert_eq!(models.unwrap(), expected);
}
