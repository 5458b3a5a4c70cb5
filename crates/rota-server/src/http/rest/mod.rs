//! The REST routes. Each reads its arguments into one operation, and sends it.

mod call;
mod channels;
mod events;
mod instance;
mod plans;
mod runs;

use axum::Router;
use axum::routing::{get, post};

use super::Door;

pub(super) fn routes() -> Router<Door> {
    Router::new()
        .route("/v1/plans", get(plans::list).post(plans::create))
        .route("/v1/plans/{id}", get(plans::view).patch(plans::update).delete(plans::delete))
        .route("/v1/plans/{id}/runs", post(runs::start))
        .route("/v1/preview", post(plans::preview))
        .route("/v1/runs", get(runs::list))
        .route("/v1/runs/{id}", get(runs::view))
        .route("/v1/runs/{id}/events", get(events::follow))
        .route("/v1/runs/{id}/cancel", post(runs::cancel))
        .route("/v1/runs/{id}/approve", post(runs::approve))
        .route("/v1/runs/{id}/deny", post(runs::deny))
        .route("/v1/runs/{id}/resolve", post(runs::resolve))
        .route("/v1/runs/{id}/redeliver", post(channels::redeliver))
        .route("/v1/channels/{name}/test", post(channels::test))
        .route("/v1/secrets", get(channels::list_secrets))
        .route(
            "/v1/secrets/{name}",
            get(channels::view_secret).put(channels::set_secret).delete(channels::delete_secret),
        )
        .route("/v1/options", get(instance::options))
        .route("/v1/threads", get(instance::threads))
        .route("/v1/usage", get(instance::usage))
}
