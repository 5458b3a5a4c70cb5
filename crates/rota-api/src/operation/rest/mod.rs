//! How an operation declares its REST routes. `rota-server` serves and documents them.

mod arguments;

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

/// The status of a request that is new. One that is replayed gets `Ok`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Success {
    Ok,
    Created,
    Accepted,
}

/// What a success holds.
#[derive(Clone, Copy)]
pub enum Content {
    /// The operation's reply, after `ok`.
    Reply(fn(&mut SchemaGenerator) -> Schema),
    /// Something of this media type, which the server has a handler of its own for.
    Other(&'static str),
}

/// All that the OpenAPI document says of a route, apart from its arguments.
#[derive(Clone, Copy)]
pub struct RouteInfo {
    pub verb: Verb,
    pub path: &'static str,
    /// What generated clients call it.
    pub name: &'static str,
    pub summary: &'static str,
    pub success: Success,
    pub content: Content,
    /// A request's body.
    pub example: Option<fn() -> Value>,
}

/// Makes an operation of a request's arguments.
type Reader<O> = fn(&mut Arguments) -> O;

pub struct Route<O> {
    info: RouteInfo,
    read: Reader<O>,
}

impl<O: Operation> Route<O> {
    pub(crate) const fn new(
        verb: Verb,
        path: &'static str,
        name: &'static str,
        read: Reader<O>,
    ) -> Self
    where
        O::Reply: JsonSchema,
    {
        let mut route = Self::get_as("application/json", path, name, read);
        route.info.verb = verb;
        route.info.content = Content::Reply(SchemaGenerator::subschema_for::<O::Reply>);
        route
    }

    /// A route that gives something other than the operation's reply.
    pub(crate) const fn get_as(
        media_type: &'static str,
        path: &'static str,
        name: &'static str,
        read: Reader<O>,
    ) -> Self {
        let (verb, success, content) = (Verb::Get, Success::Ok, Content::Other(media_type));
        let info = RouteInfo { verb, path, name, summary: "", success, content, example: None };
        Self { info, read }
    }

    pub(crate) const fn about(mut self, summary: &'static str) -> Self {
        self.info.summary = summary;
        self
    }

    pub(crate) const fn status(mut self, success: Success) -> Self {
        self.info.success = success;
        self
    }

    pub(crate) const fn example(mut self, body: fn() -> Value) -> Self {
        self.info.example = Some(body);
        self
    }

    pub(crate) fn endpoint(&self) -> Endpoint {
        let read = self.read;
        Endpoint {
            operation: O::INFO,
            route: self.info,
            read: Box::new(move |given| read(given).into()),
        }
    }
}

/// A route of any operation.
pub struct Endpoint {
    pub operation: Info,
    pub route: RouteInfo,
    read: Box<dyn Fn(&mut Arguments) -> Request + Send + Sync>,
}

impl Endpoint {
    pub fn read(&self, given: &mut Arguments) -> Request {
        let request = (self.read)(given);
        if self.route.verb != Verb::Get && self.operation.effect != Effect::Reads {
            given.allow_request_id(self.operation.can_replay);
        }
        request
    }
}
