//! OpenAI's Responses API, used without its storage: every request carries the whole conversation.

mod reply;
mod request;

use rota_core::ports::{ModelFault, ModelRequest, Stop};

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
    let mut draft = transport.post("responses", body, reply::Items::default(), request).await?;
    // llama-server calls a reply completed even when it cut it off.
    let at_limit =
        draft.tokens.is_some_and(|used| used.output == u64::from(request.max_output_tokens));
    if at_limit && draft.stop == Stop::Complete {
        draft.stop = Stop::Truncated;
    }
    Ok(draft)
}
