//! OpenAI's Chat Completions API, which most other servers also speak.

mod reply;
mod request;

use rota_core::ports::{ModelFault, ModelRequest};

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
    let body = request::body(transport.host(), request, tools, turns);
    transport.post("chat/completions", body, reply::ChatReply::default(), request).await
}
