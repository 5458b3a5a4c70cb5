//! OpenAI's Responses API, used without its storage: every request carries the whole conversation.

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
    let body = request::body(request, offer, turns);
    transport.post("responses", body, reply::Items::default()).await
}
