//! A request whose caller has been admitted, and its transactions.

use std::sync::Arc;

use jiff::Timestamp;
use rota_api::{Code, Error, Result, to_json};
use rota_core::access::rights::Actor;
use rota_core::define;
use rota_core::plan::{Plan, PlanSpec};
use rota_core::run::thread::Thread;
use rota_core::settings::Settings;
use rota_store::{RequestKey, Tx};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Audit;
use crate::{Engine, Setup};

#[derive(Clone)]
pub(super) struct ActiveRequest {
    pub engine: Engine,
    pub setup: Arc<Setup>,
    pub actor: Arc<Actor>,
    /// What a repeat of it is recognised by, if it has a request id.
    pub receipt: Option<RequestKey>,
    /// Why there is no sandbox, if there is none. [`Self::prepare`] finds out.
    pub no_sandbox: Option<String>,
}

/// What a request sees inside its transaction.
#[derive(Clone, Copy)]
pub(super) struct RequestContext<'a> {
    pub settings: &'a Settings,
    pub actor: &'a Actor,
    /// What comes before the path in this daemon's URLs.
    pub origin: &'a str,
    pub now: Timestamp,
    pub no_sandbox: Option<&'a str>,
}

impl<'a> RequestContext<'a> {
    /// What a plan's fields are validated in. `binding` is the thread that it asks to continue.
    pub fn for_plan(
        self,
        stored: Option<&'a Plan>,
        binding: Option<&'a (Thread, PlanSpec)>,
    ) -> define::Context<'a> {
        let Self { settings, actor, now, no_sandbox, .. } = self;
        let bound_to = binding.map(|(thread, _)| &thread.model);
        define::Context { settings, actor, now, stored, binding, bound_to, no_sandbox }
    }
}

/// The reply to a change that is stored.
pub(super) struct Committed<T> {
    pub reply: T,
    /// An earlier request with the same id made the change.
    pub replayed: bool,
}

impl ActiveRequest {
    pub fn new(engine: &Engine, setup: Arc<Setup>, actor: Actor) -> Self {
        Self { engine: engine.clone(), setup, actor: actor.into(), receipt: None, no_sandbox: None }
    }

    pub fn context(&self, now: Timestamp) -> RequestContext<'_> {
        RequestContext {
            settings: &self.setup.settings,
            actor: &self.actor,
            origin: self.engine.origin(),
            now,
            no_sandbox: self.no_sandbox.as_deref(),
        }
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Tx<'_>, RequestContext<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (request, now) = (self.clone(), self.engine.now());
        self.engine.store.read(move |tx| query(tx, request.context(now))).await
    }

    /// Makes a change and enters it in the audit trail, unless the request has a receipt already.
    pub async fn write<T: Serialize + DeserializeOwned + Send + 'static, A: Into<Option<Audit>>>(
        &self,
        change: impl FnOnce(&mut Tx<'_>, RequestContext<'_>) -> Result<(T, A)> + Send + 'static,
    ) -> Result<Committed<T>> {
        let request = self.clone();
        let command = move |tx: &mut Tx<'_>, now| {
            let audited = |tx: &mut Tx<'_>| {
                let (reply, audit) = change(tx, request.context(now))?;
                if let Some(audit) = audit.into() {
                    audit.record(tx, request.context(now))?;
                }
                Ok(reply)
            };
            match &request.receipt {
                Some(key) => once(tx, key, now, audited),
                None => Ok(Committed { reply: audited(tx)?, replayed: false }),
            }
        };
        self.engine.write(command).await
    }
}

fn once<T: Serialize + DeserializeOwned>(
    tx: &mut Tx<'_>,
    key: &RequestKey,
    now: Timestamp,
    change: impl FnOnce(&mut Tx<'_>) -> Result<T>,
) -> Result<Committed<T>> {
    let mut new = None;
    let stored = tx.once(key, now, |tx| to_json(new.insert(change(tx)?)))?;
    if let Some(reply) = new {
        return Ok(Committed { reply, replayed: false });
    }
    let reply = serde_json::from_value(stored).map_err(|_| {
        let message = "this request was carried out before, but its reply cannot be read";
        Error::new(Code::InternalError, message)
    })?;
    Ok(Committed { reply, replayed: true })
}
