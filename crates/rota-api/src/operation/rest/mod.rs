//! How an operation declares its REST routes. `rota-server` serves and documents them.

mod arguments;

pub use http::StatusCode;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;

pub use self::arguments::{Arguments, Described};
use crate::{Effect, Info, Operation, Request};

rota_core::string_enum! {
    pub enum Verb {
        Get = "get",
        Post = "post",
        Put = "put",
        Patch = "patch",
        Delete = "delete",
    }
}

/// What a success holds.
#[derive(Clone, Copy)]
pub enum Content {
    /// The operation's reply, after `ok`.
    Reply(fn(&mut SchemaGenerator) -> Schema),
    /// Something of this media type, which the server has a handler of its own for.
    Other(&'static str),
}

pub struct Route {
    pub operation: Info,
    pub verb: Verb,
    pub path: &'static str,
    /// What generated clients call it.
    pub name: &'static str,
    pub summary: &'static str,
    /// The status of a request that is new. One that is replayed gets 200.
    pub success: StatusCode,
    pub content: Content,
    /// A request's body.
    pub example: Option<fn() -> Value>,
    read: Box<dyn Fn(&mut Arguments) -> Request + Send + Sync>,
}

impl Route {
    /// `read` makes an operation of a request's arguments.
    pub(crate) fn new<O: Operation<Reply: JsonSchema>>(
        verb: Verb,
        path: &'static str,
        name: &'static str,
        read: fn(&mut Arguments) -> O,
    ) -> Self {
        let content = Content::Reply(SchemaGenerator::subschema_for::<O::Reply>);
        Self { verb, content, ..Self::get_as("application/json", path, name, read) }
    }

    /// A route that gives something other than the operation's reply.
    pub(crate) fn get_as<O: Operation>(
        media_type: &'static str,
        path: &'static str,
        name: &'static str,
        read: fn(&mut Arguments) -> O,
    ) -> Self {
        Self {
            operation: O::INFO,
            verb: Verb::Get,
            path,
            name,
            summary: "",
            success: StatusCode::OK,
            content: Content::Other(media_type),
            example: None,
            read: Box::new(move |given| read(given).into()),
        }
    }

    pub(crate) fn about(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub(crate) fn status(self, success: StatusCode) -> Self {
        Self { success, ..self }
    }

    pub(crate) fn example(self, body: fn() -> Value) -> Self {
        Self { example: Some(body), ..self }
    }

    pub fn read(&self, given: &mut Arguments) -> Request {
        let request = (self.read)(given);
        if self.verb != Verb::Get && self.operation.effect != Effect::Reads {
            given.allow_request_id(self.operation.can_replay);
        }
        request
    }
}
