//! `POST /hooks/{plan_id}`.
//!
//! Senders are outside, usually behind a proxy that passes on a `Host` of its own. The plan's
//! secret is the whole proof and no browser sends it unasked, so `Host` and `Origin` say nothing.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use rota_api::ops::CallHook;
use rota_api::{Error, Identity, ask, envelope, to_json};
use rota_core::trigger::event::hook::{HEADERS, HookRequest};

use super::HttpState;
use crate::failure::Failure;

pub(super) async fn receive(
    State(state): State<HttpState>,
    Path(plan_id): Path<String>,
    sent: HeaderMap,
    body: Bytes,
) -> Result<Response, Failure> {
    let header = |name: &str| Some((name.into(), sent.get(name)?.to_str().ok()?.into()));
    let headers = HEADERS.into_iter().filter_map(header).collect();
    let body = String::from_utf8(body.into());
    let body = body.map_err(|_| Error::invalid("body", "must be UTF-8 text, not compressed"))?;
    let call = CallHook { plan_id: plan_id.into(), request: HookRequest { headers, body } };
    let receipt = ask(&state.service, Identity::Anonymous.into(), call).await?;
    let is_new_run = receipt.accepted && !receipt.replayed;
    let status = if is_new_run { StatusCode::ACCEPTED } else { StatusCode::OK };
    Ok((status, Json(envelope(Ok(to_json(&receipt)?)))).into_response())
}
