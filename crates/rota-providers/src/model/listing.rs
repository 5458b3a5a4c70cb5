//! The models that a provider says it serves.

use std::time::Duration;

use rota_core::ports::{ListedModel, ModelFault};
use serde_json::Value;
use tokio::time::timeout;

use super::endpoint::Api;
use super::fault::TransportFailure;
use super::ollama;
use super::transport::Transport;
use crate::json::items;

/// For all pages together. A person is usually waiting.
const TIME_LIMIT: Duration = Duration::from_secs(15);
const MAX_PAGES: usize = 20;

/// Where Anthropic, OpenRouter, vLLM, Groq and llama-server put each limit.
const CONTEXT: &[&str] =
    &["/max_input_tokens", "/context_length", "/max_model_len", "/context_window", "/meta/n_ctx"];
const OUTPUT: &[&str] =
    &["/max_tokens", "/top_provider/max_completion_tokens", "/max_completion_tokens"];

pub(super) async fn list(transport: &Transport, api: Api) -> Result<Vec<ListedModel>, ModelFault> {
    timeout(TIME_LIMIT, all_pages(transport, api))
        .await
        .map_err(|_| TransportFailure::Silent(TIME_LIMIT))?
}

async fn all_pages(transport: &Transport, api: Api) -> Result<Vec<ListedModel>, ModelFault> {
    let mut models = Vec::new();
    let mut url = transport.url("models");
    for _ in 0..MAX_PAGES {
        let page = transport.get(url).await?;
        // Ollama sends null when it has no model, and Together sends the array alone.
        let entries = page
            .get("data")
            .or(page.is_array().then_some(&page))
            .ok_or(TransportFailure::Malformed)?;
        models.extend(items(entries).iter().filter_map(listed));
        // Ollama names a model's namespace as its owner.
        if items(entries).iter().any(|entry| entry["owned_by"] == "library") {
            ollama::add_contexts(transport, &mut models).await;
        }
        let more = api == Api::Anthropic && page["has_more"] == true;
        let Some(last) = page["last_id"].as_str().filter(|_| more) else { return Ok(models) };
        url = transport.url("models");
        url.query_pairs_mut().append_pair("after_id", last);
    }
    Err(TransportFailure::Malformed.into())
}

fn listed(entry: &Value) -> Option<ListedModel> {
    let limit = |places: &[&str]| {
        let mut found = places.iter().filter_map(|place| entry.pointer(place)?.as_u64());
        found.find(|&tokens| tokens > 0)?.try_into().ok()
    };
    let efforts = entry["capabilities"]["effort"].as_object().map(|levels| {
        let supported = levels.iter().filter(|(_, level)| level["supported"] == true);
        supported.map(|(name, _)| name.clone()).collect()
    });
    Some(ListedModel {
        name: entry["id"].as_str()?.into(),
        efforts,
        context_tokens: limit(CONTEXT),
        max_output_tokens: limit(OUTPUT),
    })
}
