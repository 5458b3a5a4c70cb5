//! The table from an operation's name to its handler, and the forms that a handler can take.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use rota_api::{Access, Effect, Operation, Reply, Request, Result};

use super::{ActiveRequest, Audit, Committed, RequestContext};
use crate::Engine;

/// A handler without its operation's type, which takes a `C` and the request.
type Erased<C> = Box<dyn Fn(C, Request) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;

/// A handler that does all its work in one transaction.
type InTransaction<O, T> = fn(&mut RequestContext, O) -> Result<T>;

pub(super) enum Handler {
    Anonymous(Erased<Engine>),
    Identified(Erased<ActiveRequest>),
}

#[derive(Default)]
pub(super) struct Handlers(BTreeMap<&'static str, Handler>);

impl Handlers {
    pub fn get(&self, operation: &str) -> Option<&Handler> {
        self.0.get(operation)
    }

    #[cfg(test)]
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.keys().copied()
    }

    pub fn read<O: Operation>(&mut self, handler: InTransaction<O, O::Reply>) {
        self.async_read(move |request, op: O| async move {
            request.read(move |cx| handler(cx, op)).await
        });
    }

    /// The change, its audit entry and its receipt commit together.
    pub fn write<O: Operation, A: Into<Option<Audit>> + 'static>(
        &mut self,
        handler: InTransaction<O, (O::Reply, A)>,
    ) {
        self.async_write(move |request, op: O| async move {
            request.write(move |cx| handler(cx, op)).await
        });
    }

    /// For a handler that changes nothing in the store and waits for something outside it.
    pub fn async_read<O: Operation, F>(
        &mut self,
        handler: impl Fn(ActiveRequest, O) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<O::Reply>> + Send + 'static,
    {
        self.0.insert(O::INFO.name, Handler::Identified(erase(handler, Reply::new)));
    }

    /// For a handler that waits for something before or after its [`ActiveRequest::write`].
    pub fn async_write<O: Operation, F>(
        &mut self,
        handler: impl Fn(ActiveRequest, O) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<Committed<O::Reply>>> + Send + 'static,
    {
        const { assert!(!matches!(O::INFO.effect, Effect::Reads), "declare it with Info::write") };
        let reply = |Committed { reply, replayed }| Reply::new(reply).replayed_if(replayed);
        self.0.insert(O::INFO.name, Handler::Identified(erase(handler, reply)));
    }

    /// For a handler that checks the request's own proof. No caller is identified for it.
    pub fn anonymous<O: Operation, F>(
        &mut self,
        handler: impl Fn(Engine, O) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<O::Reply>> + Send + 'static,
    {
        const { assert!(matches!(O::INFO.access, Access::Open), "its access would go unchecked") };
        self.0.insert(O::INFO.name, Handler::Anonymous(erase(handler, Reply::new)));
    }
}

fn erase<C, O: Operation, T: 'static, F: Future<Output = Result<T>> + Send + 'static>(
    handler: impl Fn(C, O) -> F + Send + Sync + 'static,
    reply: fn(T) -> Reply,
) -> Erased<C> {
    Box::new(move |context, request| {
        let answer = request.into_typed().map(|op| handler(context, op));
        Box::pin(async move { answer?.await.map(reply) })
    })
}
