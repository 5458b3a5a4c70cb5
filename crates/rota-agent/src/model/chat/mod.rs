//! OpenAI's Chat Completions API, which most other servers also speak.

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
    let body = request::body(transport.host(), request, offer, turns);
    transport.post("chat/completions", body, reply::Chunks::default(), request).await
}
