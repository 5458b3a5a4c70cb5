//! Anthropic's Messages API.

mod prefix;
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
    let (body, prefix) = request::body(request, tools, turns);
    let mut partial =
        transport.post("messages", body, reply::AnthropicReply::default(), request).await?;
    partial.native = partial.native.map(|content| prefix.seal(content));
    Ok(partial)
}
