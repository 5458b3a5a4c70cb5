//! A call whose `arguments` is not an object.
//!
//! rmcp would answer with a protocol error, which no model sees and which repeats the value. So
//! JSON text is unpacked first, and anything else becomes an empty object for the tool to refuse.

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::header::CONTENT_LENGTH;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use rota_core::base::unquoted;
use serde_json::{Value, json};

/// The message with an object as its arguments, if it is a call that had something else.
pub(super) fn repaired(mut message: Value) -> Option<Value> {
    (message.get("method")? == "tools/call").then_some(())?;
    let arguments = message.pointer_mut("/params/arguments").filter(|sent| !sent.is_object())?;
    *arguments = Some(unquoted(arguments.take())).filter(Value::is_object).unwrap_or(json!({}));
    Some(message)
}

/// Repairs the body of a request to `/mcp`, which the guards have read and bounded already.
pub async fn repair_body(mut head: Parts, mut body: Bytes, next: Next) -> Response {
    if let Some(message) = serde_json::from_slice(&body).ok().and_then(repaired) {
        head.headers.remove(CONTENT_LENGTH);
        body = Bytes::from(message.to_string());
    }
    next.run(Request::from_parts(head, Body::from(body))).await
}
