//! Login codes and the sessions of the web pages. They are in the store, so any node knows them.

use jiff::Timestamp;
use rota_api::ops::{Done, Pass};
use rota_api::{BearerText, Code, Error, Result};
use rota_core::firing::later;
use rota_core::token::PassKind;
use rota_store::Tx;

use super::RequestContext;
use crate::Engine;

/// What comes before a session's id in the name of its actor.
const NAMED: &str = "web:";

pub(super) fn issue(tx: &mut Tx<'_>, kind: PassKind, now: Timestamp) -> Result<Pass> {
    let expires_at = later(now, kind.life());
    Ok(Pass { secret: BearerText(tx.issue_pass(kind, expires_at)?), expires_at })
}

pub(super) async fn open(engine: &Engine, BearerText(code): BearerText) -> Result<Pass> {
    let id_of = move |tx: &mut Tx<'_>, now| {
        tx.pass(PassKind::Code, &code, now)?
            .ok_or_else(|| Error::new(Code::Unauthorized, "this link has been used or has expired"))
    };
    // Anybody may ask, and a stranger must not take the write lock.
    let (check, now) = (id_of.clone(), engine.now());
    engine.store.read(move |tx| check(tx, now)).await?;
    let exchange = move |tx: &mut Tx<'_>, now| {
        let id = id_of(tx, now)?;
        tx.drop_pass(&id)?;
        issue(tx, PassKind::Session, now)
    };
    engine.write(exchange).await
}

/// What the record calls the session that has this secret.
pub(super) async fn name_of(engine: &Engine, BearerText(secret): BearerText) -> Result<String> {
    let now = engine.now();
    let id = engine.store.read(move |tx| tx.pass(PassKind::Session, &secret, now)).await?;
    id.map(|id| format!("{NAMED}{id}"))
        .ok_or_else(|| Error::new(Code::Unauthorized, "this browser's session has ended"))
}

pub(super) fn close(tx: &mut Tx<'_>, cx: RequestContext<'_>) -> Result<Done> {
    match cx.actor.name.strip_prefix(NAMED) {
        Some(id) => tx.drop_pass(id)?,
        None => tx.drop_passes()?,
    }
    Ok(Done {})
}
