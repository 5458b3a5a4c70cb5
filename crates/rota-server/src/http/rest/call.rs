//! One REST call: who makes it, and its arguments.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Query, Request};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use rota_api::{BearerText, Caller, Code, Error, Identity, Operation, Service, envelope};
use rota_core::fields::{Fields, Object};
use serde_json::Value;

use crate::http::Door;
use crate::http::failure::Failure;

pub type Answer = Result<Response, Failure>;

pub(super) struct Call {
    pub door: Door,
    pub caller: Caller,
    /// The query string and the body together, since some clients cannot give `DELETE` a body.
    pub fields: Fields,
}

impl Call {
    pub fn request_id(&mut self) -> Option<String> {
        self.fields.word("request_id")
    }

    /// Zero is kept, and conflicts. Read as left out, it would turn the check off.
    pub fn expected_revision(&mut self) -> Option<u64> {
        self.fields.count("expected_revision", u32::MAX).map(u64::from)
    }

    /// Refuses whatever the route did not read, and otherwise carries out the operation.
    pub async fn send(self, operation: impl Operation) -> Answer {
        self.send_as(StatusCode::OK, operation).await
    }

    /// Answers with `status` when the request is new, and with 200 when it is replayed.
    pub async fn send_as(self, status: StatusCode, operation: impl Operation) -> Answer {
        self.fields.finish()?;
        let reply = self.door.service.call(self.caller, operation.into()).await?;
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
        let uri = request.uri().clone();
        let body = Bytes::from_request(request, door).await;
        let mut arguments = object(&body.map_err(|_| Error::invalid("body", "broke off"))?)?;
        add_query(&uri, &mut arguments)?;
        let caller = Identity::Bearer(token).into();
        Ok(Self { door: door.clone(), caller, fields: Fields::new(arguments) })
    }
}

fn object(body: &[u8]) -> Result<Object, Error> {
    if body.trim_ascii().is_empty() {
        return Ok(Object::new());
    }
    match serde_json::from_slice(body) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err(Error::invalid("body", "must be a JSON object")),
        Err(error) => Err(Error::invalid(
            "body",
            format!("is not valid JSON, at line {}, column {}", error.line(), error.column()),
        )),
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
