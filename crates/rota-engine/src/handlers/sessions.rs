//! Login codes and the sessions of the web pages. They are in the store, so any node knows them.

use jiff::Timestamp;
use rota_api::ops::{CloseSession, CreateLoginCode, Done, OpenSession, Pass};
use rota_api::{BearerText, Code, Error, Result};
use rota_core::firing::later;
use rota_core::token::PassKind;
use rota_store::Tx;

use super::{Audit, Handlers, RequestContext};
use crate::Engine;

/// What comes before a session's id in the name of its actor.
const NAMED: &str = "web:";

pub(super) fn register(handlers: &mut Handlers) {
    handlers.write(create_login_code);
    handlers.anonymous(open);
    handlers.write(close);
}

fn create_login_code(
    tx: &mut Tx<'_>,
    cx: RequestContext<'_>,
    _: CreateLoginCode,
) -> Result<(Pass, Audit)> {
    Ok((issue(tx, PassKind::Code, cx.now)?, Audit::new("create_login_code")))
}

fn issue(tx: &mut Tx<'_>, kind: PassKind, now: Timestamp) -> Result<Pass> {
    let expires_at = later(now, kind.life());
    Ok(Pass { secret: BearerText(tx.issue_pass(kind, expires_at)?), expires_at })
}

async fn open(engine: Engine, OpenSession { code: BearerText(code) }: OpenSession) -> Result<Pass> {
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

fn close(tx: &mut Tx<'_>, cx: RequestContext<'_>, _: CloseSession) -> Result<(Done, Audit)> {
    match cx.actor.name.strip_prefix(NAMED) {
        Some(id) => tx.drop_pass(id)?,
        None => tx.drop_passes()?,
    }
    Ok((Done {}, Audit::new("close_session")))
}
