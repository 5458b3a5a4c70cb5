//! `POST /hooks/{plan_id}`.
//!
//! Senders are outside, usually behind a proxy that passes on a `Host` of its own. The plan's
//! secret is the whole proof and no browser sends it unasked, so `Host` and `Origin` say nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::http::header::CONNECTION;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use rota_api::ops::{CallHook, HookReply};
use rota_api::{Code, Error, Identity, ask, envelope, to_json};
use rota_core::base::PlanId;
use rota_core::trigger::event::hook::{HEADERS, HookRequest, max_body_bytes};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::{HttpState, guard};
use crate::deadline::CALL_TIME;
use crate::failure::Failure;

/// A longer body is *large*, and is not read until it has one of a few places.
const SMALL_BYTES: usize = 256 << 10;

/// How many large bodies are in memory at once. Storing one makes a few copies of it.
pub(super) const LARGE_BODIES: usize = 2;

/// How long a large body waits for a place.
const QUEUE_TIME: Duration = Duration::from_secs(60);

pub(super) async fn receive(
    State(state): State<HttpState>,
    Path(plan_id): Path<String>,
    request: Request,
) -> Response {
    // An idle connection from one event of a burst would keep the place that the next one needs.
    ([(CONNECTION, "close")], answer(state, plan_id.into(), request).await).into_response()
}

async fn answer(state: HttpState, plan_id: PlanId, request: Request) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    let header = |name: &str| Some((name.into(), head.headers.get(name)?.to_str().ok()?.into()));
    let headers: BTreeMap<_, _> = HEADERS.into_iter().filter_map(header).collect();
    let (body, is_large) = measure(body).await;
    let place = if is_large { Some(wait_for_a_place(&state, &plan_id).await?) } else { None };
    let body = String::from_utf8(guard::read_body(body, max_body_bytes(&headers)).await?);
    let body = body.map_err(|_| Error::invalid("body", "must be UTF-8 text, not compressed"))?;
    // The call goes on if the sender leaves, so it keeps the place.
    let call = tokio::spawn(async move {
        let _place = place;
        call(&state, plan_id, HookRequest { headers, body }).await
    });
    let reply = call.await.map_err(|_| Error::new(Code::Unavailable, "rota is stopping"))??;
    let is_new_run = reply.receipt.as_ref().is_some_and(|it| it.accepted && !it.replayed);
    let status = if is_new_run { StatusCode::ACCEPTED } else { StatusCode::OK };
    Ok((status, Json(envelope(Ok(to_json(&reply)?)))).into_response())
}

async fn call(
    state: &HttpState,
    plan_id: PlanId,
    request: HookRequest,
) -> Result<HookReply, Error> {
    ask(&state.service, Identity::Anonymous.into(), CallHook { plan_id, request }).await
}

/// Says whether a body is large. One that gives no length is read just far enough to tell.
async fn measure(body: Body) -> (Body, bool) {
    if let Some(length) = body.size_hint().exact() {
        return (body, length > SMALL_BYTES as u64);
    }
    let (mut rest, mut start, mut length) = (body.into_data_stream().fuse(), Vec::new(), 0);
    let has_ended = timeout(CALL_TIME, async {
        while length <= SMALL_BYTES {
            let Some(chunk) = rest.next().await else { return true };
            length += chunk.as_ref().map_or(SMALL_BYTES + 1, Bytes::len);
            start.push(chunk);
        }
        false
    });
    let is_large = has_ended.await != Ok(true);
    (Body::from_stream(stream::iter(start).chain(rest)), is_large)
}

async fn wait_for_a_place(
    state: &HttpState,
    plan_id: &PlanId,
) -> Result<OwnedSemaphorePermit, Error> {
    // Nothing is proved until the body is read, but a stranger does not know a plan's id.
    if let Err(error) = call(state, plan_id.clone(), HookRequest::default()).await
        && error.code == Code::NotFound
    {
        return Err(error);
    }
    let place = timeout(QUEUE_TIME, state.large_bodies.clone().acquire_owned()).await;
    let busy =
        || Error::new(Code::RateLimited, "too many large bodies are arriving; send it again");
    place.ok().and_then(Result::ok).ok_or_else(busy)
}
