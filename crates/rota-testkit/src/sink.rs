//! A webhook receiver on loopback, which records what it is sent.

#![expect(clippy::expect_used, reason = "a broken fixture should fail its test")]

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse as _, Response};
use axum::routing::post;

use crate::http::{Loopback, Received, Record};
use crate::model_server::Gate;

/// Gives the scripted answers in order, and 200 once they run out.
pub struct Sink {
    server: Loopback,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    answers: Mutex<VecDeque<Response>>,
    record: Record,
    hold: Mutex<Option<(String, Gate)>>,
}

impl Sink {
    pub async fn start() -> Self {
        let shared = Arc::<Shared>::default();
        let router = Router::new().route("/hook", post(receive)).with_state(shared.clone());
        Self { server: Loopback::serve(router).await, shared }
    }

    pub fn url(&self) -> String {
        format!("{}/hook", self.server.origin())
    }

    /// Queues one answer for each status.
    pub fn script(&self, statuses: impl IntoIterator<Item = u16>) {
        for status in statuses {
            self.script_with_headers(status, &[]);
        }
    }

    /// Queues one answer.
    pub fn script_with_headers(&self, status: u16, headers: &[(&str, &str)]) {
        let status = StatusCode::from_u16(status).expect("an HTTP status");
        let answer = (status, AppendHeaders(headers.iter().copied())).into_response();
        self.shared.answers.lock().expect("the script").push_back(answer);
    }

    /// From now on, answers a request that has `text` in it only once the gate is open.
    pub fn hold(&self, text: &str, gate: &Gate) {
        *self.shared.hold.lock().expect("the hold") = Some((text.into(), gate.clone()));
    }

    /// Every request so far, whatever it was answered.
    pub fn received(&self) -> Vec<Received> {
        self.shared.record.all()
    }

    /// Every request, once there are at least `count`. Panics if they do not come.
    pub async fn wait_for(&self, count: usize) -> Vec<Received> {
        self.shared.record.wait_for(count).await
    }
}

async fn receive(State(shared): State<Arc<Shared>>, headers: HeaderMap, text: String) -> Response {
    let answer = shared.answers.lock().expect("the script").pop_front();
    let hold = shared.hold.lock().expect("the hold").clone().filter(|it| text.contains(&it.0));
    shared.record.push(Received::new(headers, text));
    if let Some((_, gate)) = hold {
        gate.opened().await;
    }
    answer.unwrap_or_default()
}
