//! The tools that rota gives a coding agent. The turn's token is the whole proof.

use rota_api::ops::TurnTools;

use super::Handlers;

pub(super) fn register(handlers: &mut Handlers) {
    handlers.anonymous(|engine, op: TurnTools| async move { engine.turns.tools(&op) });
    handlers.anonymous(|engine, op| async move { engine.turns.call(op).await });
}
