//! One REST call: who makes it, and its arguments.

use axum::body::Bytes;
use axum::extract::{FromRequest, Path, Query, Request};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, RequestExt};
use rota_api::{BearerText, Caller, Code, Error, Identity, Service, envelope};
use rota_core::fields::Object;
use serde_json::Value;

use super::arguments::Arguments;
use crate::http::Door;
use crate::http::failure::Failure;

pub type Answer = Result<Response, Failure>;

pub(in crate::http) struct Call {
    pub door: Door,
    pub caller: Caller,
    pub arguments: Arguments,
}

impl Call {
    /// Refuses whatever the route did not read, and otherwise carries out the request. Answers with
    /// `status` when it is new, and with 200 when it is replayed.
    pub async fn send(self, status: StatusCode, request: rota_api::Request) -> Answer {
        self.arguments.fields.finish()?;
        let caller = Caller { request_id: self.arguments.callers_request_id, ..self.caller };
        let reply = self.door.service.call(caller, request).await?;
        let status = if reply["replayed"] == true { StatusCode::OK } else { status };
        Ok((status, Json(envelope(Ok(reply)))).into_response())
    }
}

impl FromRequest<Door> for Call {
    type Rejection = Failure;

    async fn from_request(mut request: Request, door: &Door) -> Result<Self, Failure> {
        let Some(token) = request.extensions_mut().remove::<BearerText>() else {
            return Err(Failure::new(Code::Unauthorized, "send `Authorization: Bearer TOKEN`"));
        };
        let id = placeholder(&mut request).await?;
        let uri = request.uri().clone();
        let body = Bytes::from_request(request, door).await;
        let mut arguments = object(&body.map_err(|_| Error::invalid("body", "broke off"))?)?;
        add_query(&uri, &mut arguments)?;
        let caller = Identity::Bearer(token).into();
        let arguments = Arguments::new(id, uri.query().is_some(), arguments);
        Ok(Self { door: door.clone(), caller, arguments })
    }
}

/// Empty if the route's path has none.
async fn placeholder(request: &mut Request) -> Result<String, Error> {
    match request.extract_parts::<Option<Path<String>>>().await {
        Ok(None) => Ok(String::new()),
        Ok(Some(Path(id))) if !id.contains('\0') => Ok(id),
        _ => Err(Error::invalid("path", "must be percent-encoded UTF-8, with no NUL character")),
    }
}

fn object(body: &[u8]) -> Result<Object, Error> {
    if body.trim_ascii().is_empty() {
        return Ok(Object::new());
    }
    match serde_json::from_slice(body) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err(Error::invalid("body", "must be a JSON object")),
        Err(error) => Err(Error::invalid("body", crate::json_fault(&error))),
    }
}

fn add_query(uri: &Uri, arguments: &mut Object) -> Result<(), Error> {
    let malformed = || Error::invalid("query", "must be percent-encoded UTF-8");
    let Query(pairs) =
        Query::<Vec<(String, String)>>::try_from_uri(uri).map_err(|_| malformed())?;
    for (name, value) in pairs {
        // The decoder puts this in place of bytes that are not UTF-8.
        if value.contains(char::REPLACEMENT_CHARACTER) {
            return Err(malformed());
        }
        if arguments.insert(name, value.into()).is_some() {
            return Err(Error::invalid("query", "gives an argument twice; send each once"));
        }
    }
    Ok(())
}
