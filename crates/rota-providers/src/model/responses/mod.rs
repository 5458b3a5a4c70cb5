//! OpenAI's Responses API, used without its storage: every request carries the whole conversation.

mod reply;
mod request;

use rota_core::ports::{ModelFault, ModelRequest, Stop};

use super::history::Turn;
use super::partial_reply::PartialReply;
use super::tool_set::WireTools;
use super::transport::Transport;

pub(super) async fn complete(
    transport: &Transport,
    request: &ModelRequest<'_>,
    tools: &WireTools,
    turns: &[Turn<'_>],
) -> Result<PartialReply, ModelFault> {
    let body = request::body(request, tools, turns);
    let mut partial =
        transport.post("responses", body, reply::ResponsesReply::default(), request).await?;
    // llama-server calls a reply completed even when it cut it off.
    let at_limit =
        partial.tokens.is_some_and(|used| used.output == u64::from(request.max_output_tokens));
    if at_limit && partial.stop == Stop::Complete {
        partial.stop = Stop::Truncated;
    }
    Ok(partial)
}
