//! `/healthz` and `/metrics`.

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use rota_api::ops::{Probe, ViewMetrics};
use rota_api::{BearerText, Identity, Service, ask};
use serde_json::{Value, json};

use super::HttpState;
use crate::failure::Failure;

const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) async fn probe(State(state): State<HttpState>) -> Result<Json<Value>, Failure> {
    state.service.call(Identity::Anonymous.into(), Probe {}.into()).await?;
    Ok(Json(json!({"ok": true})))
}

pub(super) async fn scrape(
    State(state): State<HttpState>,
    Extension(token): Extension<BearerText>,
) -> Result<impl IntoResponse, Failure> {
    let reply = ask(&state.service, Identity::Bearer(token).into(), ViewMetrics {}).await?;
    Ok(([(CONTENT_TYPE, PROMETHEUS_TEXT)], reply.text))
}
