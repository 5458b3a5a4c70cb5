//! The protocol: handshakes, sessions, lists and streams.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Call, Era, Received, Shared, tools};

const SESSION: &str = "mcp-session-id";
const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
const PAGE: usize = 4;
const STREAM_BUFFER: usize = 64;

pub(super) fn routes(shared: Arc<Shared>) -> Router {
    Router::new().route("/mcp", post(receive).get(listen)).with_state(shared)
}

async fn receive(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    Json(message): Json<Value>,
) -> Response {
    let received = Received { headers: headers.clone(), message: message.clone() };
    shared.change(|state| state.received.push(received));
    let method = message["method"].as_str().unwrap_or_default();
    if let Some(refusal) = refusal(&shared, &headers, method) {
        return refusal;
    }
    let id = &message["id"];
    let capabilities = json!({"tools": {"listChanged": true}});
    match (shared.era, method) {
        (Era::Old, "initialize") => {
            let session = shared.new_id();
            shared.change(|state| state.sessions.extend([session.clone()]));
            let result = json!({"protocolVersion": "2025-11-25", "capabilities": capabilities,
                "serverInfo": {"name": "mock", "version": "1"}});
            ([(SESSION, session)], Json(answer(shared.era, id, result))).into_response()
        }
        (Era::New, "server/discover") => {
            let result = json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities,
                "ttlMs": 0, "cacheScope": "private"});
            Json(answer(shared.era, id, result)).into_response()
        }
        (Era::New, "subscriptions/listen") => {
            let (to, response) = stream();
            let params =
                json!({"notifications": {"toolsListChanged": true}, "_meta": {SUBSCRIPTION: id}});
            drop(to.try_send(notification("subscriptions/acknowledged", params)));
            shared.change(|state| state.listeners.push((id.clone(), to)));
            response
        }
        (_, "tools/list") => {
            Json(answer(shared.era, id, page(&shared, &message["params"]))).into_response()
        }
        (_, "tools/call") => call(shared, session(&headers).into(), message),
        (Era::Old, "") => {
            let id = id.as_str().unwrap_or_default().to_owned();
            shared.change(|state| drop(state.answers.insert(id, message["result"].clone())));
            StatusCode::ACCEPTED.into_response()
        }
        (Era::Old, "notifications/cancelled") => {
            shared.change(|state| state.cancels += 1);
            StatusCode::ACCEPTED.into_response()
        }
        _ if id.is_null() => StatusCode::ACCEPTED.into_response(),
        _ => Json(error(id, -32601, "Method not found")).into_response(),
    }
}

async fn listen(State(shared): State<Arc<Shared>>, headers: HeaderMap) -> Response {
    if shared.era == Era::New {
        return StatusCode::METHOD_NOT_ALLOWED.into_response();
    }
    refusal(&shared, &headers, "").unwrap_or_else(|| {
        let (to, response) = stream();
        shared.change(|state| state.listeners.push((session(&headers).into(), to)));
        response
    })
}

fn refusal(shared: &Shared, headers: &HeaderMap, method: &str) -> Option<Response> {
    let state = shared.state.borrow();
    let given = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    if state.bearer.is_some() && state.bearer.as_deref() != given {
        return Some((StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")]).into_response());
    }
    match session(headers) {
        _ if shared.era == Era::New || method == "initialize" => None,
        "" => Some(
            (StatusCode::BAD_REQUEST, Json(error(&Value::Null, -32000, "No session")))
                .into_response(),
        ),
        known if state.sessions.contains(known) => None,
        _ => Some(StatusCode::NOT_FOUND.into_response()),
    }
}

fn session(headers: &HeaderMap) -> &str {
    headers.get(SESSION).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn page(shared: &Shared, params: &Value) -> Value {
    let added = &shared.state.borrow().added_tools;
    let all: Vec<&str> = tools::NAMES.into_iter().chain(added.iter().map(String::as_str)).collect();
    let from = params["cursor"].as_str().and_then(|it| it.parse().ok()).unwrap_or(0);
    let listed: Value = all.iter().copied().skip(from).take(PAGE).map(tools::describe).collect();
    let mut page = json!({"tools": listed});
    if from + PAGE < all.len() {
        page["nextCursor"] = (from + PAGE).to_string().into();
    }
    if shared.era == Era::New {
        page["ttlMs"] = 60_000.into();
        page["cacheScope"] = "private".into();
    }
    page
}

fn call(shared: Arc<Shared>, session: Value, message: Value) -> Response {
    let params = &message["params"];
    let call = Call {
        tool: params["name"].as_str().unwrap_or_default().into(),
        arguments: params["arguments"].clone(),
        resumed: params.get("requestState").is_some(),
    };
    shared.change(|state| state.calls.push(call.clone()));
    let status = call.arguments["status"].as_u64().and_then(|it| u16::try_from(it).ok());
    if let Some(Ok(status)) = status.filter(|_| call.tool == "raw").map(StatusCode::from_u16) {
        let body = call.arguments["body"].to_string();
        return (status, [(CONTENT_TYPE, "application/json")], body).into_response();
    }
    let (to, response) = stream();
    tokio::spawn(async move {
        let work = tools::Work { shared: &shared, session, message: &message, call, to: &to };
        tokio::select! {
            answer = work.run() => {
                if let Some(answer) = answer {
                    drop(to.send(answer).await);
                }
            }
            // An old server goes on when its client hangs up, and may even after a cancellation.
            () = to.closed(), if shared.era == Era::New => shared.change(|state| state.cancels += 1),
        }
    });
    response
}

pub(super) fn announce_new_tools(shared: &Shared) {
    for (id, to) in &shared.state.borrow().listeners {
        let params = match shared.era {
            Era::Old => json!({}),
            Era::New => json!({"_meta": {SUBSCRIPTION: id}}),
        };
        drop(to.try_send(notification("tools/list_changed", params)));
    }
}

/// A message, or else the id of an empty event, from which a client may ask to resume.
fn event(message: Value) -> Result<Event, Infallible> {
    Ok(match message {
        Value::String(id) => Event::default().id(id).retry(Duration::from_millis(1)).data(""),
        message => Event::default().data(message.to_string()),
    })
}

/// A response of server-sent events, which ends when its sender is dropped.
fn stream() -> (mpsc::Sender<Value>, Response) {
    let (to, mut from) = mpsc::channel::<Value>(STREAM_BUFFER);
    let events =
        futures_util::stream::poll_fn(move |cx| from.poll_recv(cx).map(|it| it.map(event)));
    (to, Sse::new(events).into_response())
}

fn notification(name: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": format!("notifications/{name}"), "params": params})
}

pub(super) fn answer(era: Era, id: &Value, mut result: Value) -> Value {
    if let (Era::New, Some(fields)) = (era, result.as_object_mut()) {
        fields.entry("resultType").or_insert("complete".into());
    }
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub(super) fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}
