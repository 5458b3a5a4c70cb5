//! Anthropic's Messages API.

mod prefix;
mod reply;
mod request;

use rota_core::ports::{ModelFault, ModelRequest};

use super::draft::Draft;
use super::history::Turn;
use super::offer::Offer;
use super::transport::Transport;

pub(super) async fn ask(
    transport: &Transport,
    request: &ModelRequest<'_>,
    offer: &Offer,
    turns: &[Turn<'_>],
) -> Result<Draft, ModelFault> {
    let (body, prefix) = request::body(request, offer, turns);
    let mut draft = transport.post("messages", body, reply::Blocks::default(), request).await?;
    draft.native = draft.native.map(|content| prefix.seal(content));
    Ok(draft)
}
