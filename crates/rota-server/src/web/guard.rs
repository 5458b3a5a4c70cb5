//! What a request must pass before a page sees it, and the headers that every page carries.

use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::problem::Problem;
use crate::loopback::names_loopback;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 6] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With `no-referrer`, browsers would send a form's Origin as `null`.
    (REFERRER_POLICY, "same-origin"),
    (CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub async fn every_page(State(is_public): State<bool>, request: Request, next: Next) -> Response {
    let mut response = if !is_public && !names_loopback(request.headers()) {
        Problem::denied("rota listens on loopback, so open it as localhost or 127.0.0.1")
            .into_response()
    } else if !request.method().is_safe() && !is_same_origin(request.headers()) {
        Problem::denied("that form came from another site, so nothing was changed").into_response()
    } else {
        next.run(request).await
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Another port of this machine is another origin, though `SameSite` lets its forms carry cookies.
/// The browser's own answer comes first, since a proxy may have rewritten `Host`.
fn is_same_origin(headers: &HeaderMap) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site == "same-origin";
    }
    let authority = headers.get(ORIGIN).and_then(|origin| origin.to_str().ok()?.split_once("://"));
    authority.zip(headers.get(HOST)).is_some_and(|((_, authority), host)| host == authority)
}
