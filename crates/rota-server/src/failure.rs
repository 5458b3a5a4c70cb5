//! Every failure is the JSON error envelope, under a fitting status.

use axum::Json;
use axum::http::header::{ALLOW, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use rota_api::{Code, Error, envelope};
use rota_core::trigger::event::RATE_WINDOW;

pub struct Failure {
    status: StatusCode,
    error: Error,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Error::new(code, message).into()
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { status: status_of(error.code), error }
    }
}

pub fn status_of(code: Code) -> StatusCode {
    match code {
        Code::InvalidRequest | Code::InvalidCallContext => StatusCode::BAD_REQUEST,
        Code::Unauthorized => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::RevisionConflict
        | Code::RequestConflict
        | Code::RunInProgress
        | Code::NotWaiting
        | Code::Draining
        | Code::TargetInactive => StatusCode::CONFLICT,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Code::Timeout => StatusCode::GATEWAY_TIMEOUT,
        Code::InternalError => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(envelope(Err(self.error)))).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if self.status == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(RETRY_AFTER, RATE_WINDOW.as_secs().into());
        }
        response
    }
}

/// Replaces the plain-text refusals of axum and rmcp, which may also repeat what was sent.
pub async fn as_envelope(response: Response) -> Response {
    let status = response.status();
    let kind = response.headers().get(CONTENT_TYPE);
    let is_json = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    if is_json || status.as_u16() < 400 {
        return response;
    }
    let invalid = |message| (Code::InvalidRequest, message);
    let (code, message) = match status {
        StatusCode::NOT_FOUND => (Code::NotFound, "no such route; /openapi.json lists them"),
        StatusCode::METHOD_NOT_ALLOWED => invalid("use a method that the Allow header lists"),
        StatusCode::NOT_ACCEPTABLE => invalid("send `Accept: application/json, text/event-stream`"),
        StatusCode::UNSUPPORTED_MEDIA_TYPE => {
            invalid("send one JSON-RPC message, with `Content-Type: application/json`")
        }
        _ if status.is_client_error() => invalid("the path, a header or the body is malformed"),
        _ => (Code::InternalError, "rota failed while it handled the request; see its log"),
    };
    let mut replaced = Failure::new(code, message).with_status(status).into_response();
    if let Some(methods) = response.headers().get(ALLOW) {
        replaced.headers_mut().insert(ALLOW, methods.clone());
    }
    replaced
}
