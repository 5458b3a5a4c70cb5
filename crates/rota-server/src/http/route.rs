//! A route: what serves it, and all that the OpenAPI document says of it.

use std::sync::Arc;

use axum::Router;
use axum::handler::Handler;
use axum::http::StatusCode;
use axum::routing::{MethodFilter, MethodRouter, on};
use rota_api::shape::{Components, Shape};
use rota_api::{Effect, Operation, Request};
use serde_json::Value;

use super::Door;
use super::rest::{Arguments, Call};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Get,
    Post,
    Put,
    Patch,
    Delete,
}

impl Verb {
    fn filter(self) -> MethodFilter {
        match self {
            Self::Get => MethodFilter::GET,
            Self::Post => MethodFilter::POST,
            Self::Put => MethodFilter::PUT,
            Self::Patch => MethodFilter::PATCH,
            Self::Delete => MethodFilter::DELETE,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::Post => "post",
            Self::Put => "put",
            Self::Patch => "patch",
            Self::Delete => "delete",
        }
    }
}

/// What a success holds.
#[derive(Clone, Copy)]
pub enum Content {
    /// An operation's reply, after `ok`.
    Reply(fn(&mut Components) -> Value),
    /// Something of this media type.
    Other(&'static str),
}

pub struct Route {
    pub verb: Verb,
    pub path: &'static str,
    /// What generated clients call it.
    pub name: &'static str,
    pub summary: &'static str,
    pub read: Arc<dyn Fn(&mut Arguments) -> Request + Send + Sync>,
    /// For a request that is new. One that is replayed gets 200.
    pub status: StatusCode,
    pub content: Content,
    /// A body, as JSON.
    pub example: Option<&'static str>,
    handler: Option<MethodRouter<Door>>,
}

impl Route {
    /// A route that sends the operation which `read` makes of its arguments.
    pub fn new<O: Operation<Reply: Shape> + 'static>(
        verb: Verb,
        path: &'static str,
        name: &'static str,
        read: fn(&mut Arguments) -> O,
    ) -> Self {
        Self::with_content(verb, path, name, read, Content::Reply(<O::Reply>::schema))
    }

    pub fn with_content<O: Operation + 'static>(
        verb: Verb,
        path: &'static str,
        name: &'static str,
        read: fn(&mut Arguments) -> O,
        content: Content,
    ) -> Self {
        let read = Arc::new(move |arguments: &mut Arguments| {
            let request: Request = read(arguments).into();
            if verb != Verb::Get && request.effect() != Effect::Reads {
                arguments.allow_request_id(request.can_replay());
            }
            request
        });
        let status = StatusCode::OK;
        Self { verb, path, name, summary: "", read, status, content, example: None, handler: None }
    }

    pub fn about(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub fn example(self, body: &'static str) -> Self {
        Self { example: Some(body), ..self }
    }

    /// For a route that does more than send its operation and show the reply.
    pub(super) fn served_by<T: 'static>(self, handler: impl Handler<T, Door>) -> Self {
        Self { handler: Some(on(self.verb.filter(), handler)), ..self }
    }
}

pub(super) fn mount(routes: impl IntoIterator<Item = Route>) -> Router<Door> {
    routes.into_iter().fold(Router::new(), |router, route| {
        let Route { verb, path, read, status, handler, .. } = route;
        let send = move |mut call: Call| {
            let request = read(&mut call.arguments);
            call.send(status, request)
        };
        router.route(path, handler.unwrap_or_else(|| on(verb.filter(), send)))
    })
}
