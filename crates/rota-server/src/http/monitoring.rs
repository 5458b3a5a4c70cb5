//! `/healthz` and `/metrics`.

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use rota_api::ops::{Probe, ViewMetrics};
use rota_api::{BearerText, Identity, Service, ask};
use serde_json::{Value, json};

use super::Door;
use super::failure::Failure;
use super::route::{Content, Route, Verb};

const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) fn healthz() -> Route {
    Route::new(Verb::Get, "/healthz", "probe", |_| Probe {})
        .about("Succeeds if the store works and slots fire when they are due")
        .served_by(probe)
}

pub(super) fn metrics() -> Route {
    let content = Content::Other("text/plain");
    Route::with_content(Verb::Get, "/metrics", "view_metrics", |_| ViewMetrics {}, content)
        .about("Metrics in Prometheus's text format")
        .served_by(scrape)
}

async fn probe(State(door): State<Door>) -> Result<Json<Value>, Failure> {
    door.service.call(Identity::Stranger.into(), Probe {}.into()).await?;
    Ok(Json(json!({"ok": true})))
}

async fn scrape(
    State(door): State<Door>,
    Extension(token): Extension<BearerText>,
) -> Result<impl IntoResponse, Failure> {
    let reply = ask(&door.service, Identity::Bearer(token).into(), ViewMetrics {}).await?;
    Ok(([(CONTENT_TYPE, PROMETHEUS_TEXT)], reply.text))
}
