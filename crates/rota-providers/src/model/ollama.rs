//! Ollama cuts a prompt to its context without a word, and that context is often only 4,096 tokens.

use rota_core::conversation::Message;
use rota_core::ports::{ListedModel, ModelFault, ModelFaultKind, ModelRequest};

use super::transport::Transport;
use crate::json::items;

/// Text has three to five bytes to a token, and Ollama cuts a prompt to half its context.
const MOST_BYTES_PER_TOKEN: u64 = 7;

/// Half of the smallest usual context. A lower count is of something other than a cut prompt.
const FEWEST_TOKENS: u64 = 1000;

/// Fills in the context of the models that are loaded. Ollama tells it for no others.
pub(super) async fn add_contexts(transport: &Transport, models: &mut [ListedModel]) {
    let mut url = transport.url("");
    let Some(root) = url.path().strip_suffix("/v1/") else { return };
    url.set_path(&format!("{root}/api/ps"));
    let Ok(loaded) = transport.get(url).await else { return };
    for model in models {
        let entry = items(&loaded["models"]).iter().find(|entry| entry["name"] == model.name);
        let context = entry.and_then(|entry| entry["context_length"].as_u64()?.try_into().ok());
        model.context_tokens = context.filter(|&tokens| tokens > 0).or(model.context_tokens);
    }
}

/// Refuses a reply to a prompt of which the model `counted` far too little to have seen it all.
pub(super) fn check_whole_prompt(request: &ModelRequest, counted: u64) -> Result<(), ModelFault> {
    // Schemas and reasoning are left out, because Ollama's templates drop parts of them.
    let messages = request.messages.iter().map(|message| match message {
        Message::User { content } => {
            content.iter().filter_map(|it| it.as_text()).map(str::len).sum()
        }
        Message::Assistant(reply) => reply.text.len(),
        Message::Tool { output, .. } => output.to_text().len(),
    });
    let tools = request.tools.iter().map(|tool| tool.description.len());
    let bytes = (request.system.len() + messages.chain(tools).sum::<usize>()) as u64;
    if counted < FEWEST_TOKENS || counted >= bytes / MOST_BYTES_PER_TOKEN {
        return Ok(());
    }
    let message = format!(
        "Ollama read only {counted} tokens of a prompt of {bytes} bytes; start it with a larger \
         OLLAMA_CONTEXT_LENGTH"
    );
    Err(ModelFault { kind: ModelFaultKind::TooLong, message, retry_after: None })
}
