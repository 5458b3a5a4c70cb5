//! Answers requests: establishes who asks, checks the operation's scope, and carries it out.

mod actor;
mod audit;
mod channels;
mod conversation;
mod damage;
mod drain;
mod files;
mod health;
mod hooks;
mod instance;
mod leaders;
mod lookup;
mod metrics;
mod options;
mod overview;
mod paging;
mod plans;
mod preview;
mod reach;
mod runs;
mod sessions;
mod threads;
mod usage;
mod view;

use std::sync::Arc;

use async_trait::async_trait;
pub use files::{AwaitingModels, FileReport, ModelLists, Watcher};
use jiff::Timestamp;
pub use preview::preview;
use rota_api::{Access, Caller, Code, Error, Request, Result, Service};
use rota_core::digest;
use rota_core::rights::Actor;
use rota_core::settings::Settings;
use rota_core::token::PassKind;
use rota_store::{RequestKey, Tx};
use serde::Serialize;
use serde_json::{Value, json};

use self::audit::Audit;
use crate::{Engine, Setup};

const MAX_REQUEST_ID_BYTES: usize = 200;

/// One request being answered.
#[derive(Clone)]
struct Call {
    engine: Engine,
    setup: Arc<Setup>,
    actor: Arc<Actor>,
    /// What the audit trail is told, if the request changes something.
    audit: Option<Audit>,
    /// From the caller's `request_id`, for an operation that has none of its own.
    receipt: Option<RequestKey>,
}

/// What a request sees inside its transaction.
#[derive(Clone, Copy)]
struct RequestContext<'a> {
    settings: &'a Settings,
    actor: &'a Actor,
    /// What comes before the path in this daemon's URLs.
    origin: &'a str,
    now: Timestamp,
}

#[async_trait]
impl Service for Engine {
    async fn call(&self, caller: Caller, request: Request) -> Result<Value> {
        // These carry their own proof, or need none.
        match request {
            Request::CallHook(op) => to_json(hooks::receive(self, op).await?),
            Request::OpenSession(op) => to_json(sessions::open(self, op.code).await?),
            Request::Probe(_) => to_json(health::probe(self).await?),
            Request::TurnTools(op) => to_json(self.turns.tools(&op)?),
            Request::CallTurnTool(op) => to_json(self.turns.call(op).await?),
            request => self.answer_caller(caller, request).await,
        }
    }
}

impl Engine {
    async fn answer_caller(&self, caller: Caller, request: Request) -> Result<Value> {
        let setup = self.setup();
        let request_id = caller.request_id.clone().filter(|_| request.can_replay());
        let actor = actor::establish(self, &setup.settings, caller, request.effect()).await?;
        // A door that checks a token first would otherwise count each request twice.
        if !matches!(request, Request::Authenticate(_)) {
            self.rates.count(&actor, setup.settings.caller_limits, self.now())?;
        }
        permit(&actor, request.access())?;
        let (name, actor, audit) = (request.name(), Arc::new(actor), Audit::of(&request));
        let mut call = Call { engine: self.clone(), setup, actor, audit, receipt: None };
        call.receipt = call.key(name, &request, request_id.as_deref())?;
        let outcome = call.answer(request).await;
        if let Some(error) = outcome.as_ref().err().filter(|e| e.code == Code::InternalError) {
            tracing::error!(operation = name, %error, "a request failed");
        }
        outcome
    }
}

fn permit(actor: &Actor, access: Access) -> Result<()> {
    let message = match access {
        Access::Program(_) if actor.is_model() => {
            "an agent may not do this; a person can, at the command line".into()
        }
        Access::Scope(scope) | Access::Program(scope) if !actor.has(scope) => {
            format!("this needs the scope {scope}, which the caller lacks")
        }
        Access::Owner if !actor.is_owner() => {
            "only the owner may do this, at the command line".into()
        }
        _ => return Ok(()),
    };
    Err(Error::new(Code::PermissionDenied, message))
}

fn to_json(reply: impl Serialize) -> Result<Value> {
    serde_json::to_value(reply).map_err(|error| Error::new(Code::InternalError, error.to_string()))
}

impl Call {
    async fn answer(self, request: Request) -> Result<Value> {
        match request {
            Request::Authenticate(_) => Ok(json!({})),
            Request::Options(op) => self.options(op).await,
            Request::Preview(op) => {
                to_json(preview(op, self.setup.settings.zone.as_ref(), self.engine.now())?)
            }
            Request::CreatePlan(op) => self.create_plan(op).await,
            Request::UpdatePlan(op) => self.update_plan(op).await,
            Request::DeletePlan(op) => self.delete_plan(op).await,
            Request::ViewPlan(op) => self.read(|tx, cx| plans::view(tx, cx, op)).await,
            Request::ListPlans(op) => self.read(|tx, cx| plans::list(tx, cx, op)).await,
            Request::Rearm(op) => self.write(None, |tx, cx| plans::rearm(tx, cx, op)).await,
            Request::ViewMemory(op) => self.read(|tx, cx| plans::memory(tx, cx, op)).await,
            Request::ResetMemory(op) => self.write(None, |tx, cx| plans::forget(tx, cx, op)).await,
            Request::ApplyPlans(op) => self.apply_plans(op.files, false).await,
            Request::DiffPlans(op) => self.apply_plans(op.files, true).await,
            Request::ListTools(op) => self.list_tools(op).await,
            Request::RotateHook(op) => {
                self.write(None, move |tx, cx| hooks::rotate(tx, cx, &op)).await
            }
            Request::RunNow(op) => {
                let key = self.key("run_now", &op, op.request_id.as_deref())?;
                self.write(key, |tx, cx| runs::run_now(tx, cx, op)).await
            }
            Request::Backfill(op) => self.write(None, |tx, cx| runs::backfill(tx, cx, op)).await,
            Request::CancelRun(op) => {
                let key = self.key("cancel", &op, op.request_id.as_deref())?;
                self.write(key, |tx, cx| runs::cancel(tx, cx, op)).await
            }
            Request::Decide(op) => {
                let key = self.key("decide", &op, op.request_id.as_deref())?;
                self.write(key, |tx, cx| runs::decide(tx, cx, op)).await
            }
            Request::ViewRun(op) => self.read(|tx, cx| runs::view(tx, cx, op)).await,
            Request::ListRuns(op) => self.read(|tx, cx| runs::list(tx, cx, op)).await,
            Request::RunEvents(op) => self.run_events(op).await,
            Request::ListThreads(op) => self.read(|tx, cx| threads::list(tx, cx, op)).await,
            Request::ChangeThread(op) => {
                self.write(None, |tx, cx| threads::change(tx, cx, op)).await
            }
            Request::Say(op) => {
                let key = self.key("say", &op, op.request_id.as_deref())?;
                self.write(key, |tx, cx| threads::say(tx, cx, op)).await
            }
            Request::Inbox(op) => self.read(|tx, cx| instance::inbox(tx, cx, op)).await,
            Request::MarkRead(op) => {
                self.write(None, move |tx, _| instance::mark_read(tx, &op)).await
            }
            Request::StartDrain(op) => {
                self.write(None, move |tx, cx| drain::start(tx, cx, &op)).await
            }
            Request::Release(op) => {
                self.write(None, move |tx, cx| drain::release(tx, cx, &op)).await
            }
            Request::ViewMetrics(_) => self.metrics().await,
            Request::ListAudit(op) => self.read(|tx, _| audit::list(tx, op)).await,
            Request::Health(_) => self.health().await,
            Request::ViewUsage(op) => self.read(move |tx, cx| usage::view(tx, cx, op.days)).await,
            Request::LiftDayLimit(_) => self.write(None, usage::lift).await,
            Request::Glance(_) => self.read(overview::glance).await,
            Request::Overview(_) => self.read(overview::overview).await,
            Request::Trends(op) => self.read(|tx, cx| overview::trends(tx, cx, op)).await,
            Request::CreateLoginCode(_) => {
                self.write(None, |tx, cx| sessions::issue(tx, PassKind::Code, cx.now)).await
            }
            Request::CloseSession(_) => self.write(None, sessions::close).await,
            Request::TestChannel(op) => self.test_channel(op).await,
            Request::Redeliver(op) => {
                self.write(None, |tx, cx| channels::redeliver(tx, cx, op)).await
            }
            Request::ListSecrets(_) => self.list_secrets().await,
            Request::ViewSecret(op) => self.view_secret(op.name).await,
            Request::SetSecret(op) => self.set_secret(op).await,
            Request::DeleteSecret(op) => self.delete_secret(op.name).await,
            Request::CreateToken(op) => {
                self.write(None, |tx, cx| instance::create_token(tx, cx, op)).await
            }
            Request::ListTokens(_) => self.read(|tx, _| instance::list_tokens(tx)).await,
            Request::RevokeToken(op) => {
                self.write(None, move |tx, cx| instance::revoke_token(tx, cx, &op)).await
            }
            Request::CallHook(_)
            | Request::OpenSession(_)
            | Request::Probe(_)
            | Request::TurnTools(_)
            | Request::CallTurnTool(_) => {
                Err(Error::new(Code::InternalError, "this operation has no caller"))
            }
        }
    }

    async fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Tx<'_>, RequestContext<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (Self { engine, setup, actor, .. }, now) = (self.clone(), self.engine.now());
        let read = move |tx: &mut Tx<'_>| {
            query(
                tx,
                RequestContext {
                    settings: &setup.settings,
                    actor: &actor,
                    origin: engine.origin(),
                    now,
                },
            )
        };
        self.engine.store.read(read).await
    }

    async fn read<T: Serialize>(
        &self,
        query: impl FnOnce(&mut Tx<'_>, RequestContext<'_>) -> Result<T> + Send + 'static,
    ) -> Result<Value> {
        self.query(|tx, cx| to_json(query(tx, cx)?)).await
    }

    /// Carries out a change, once for each `key`.
    async fn write<T: Serialize>(
        &self,
        key: Option<RequestKey>,
        change: impl FnOnce(&mut Tx<'_>, RequestContext<'_>) -> Result<T> + Send + 'static,
    ) -> Result<Value> {
        let Self { engine, setup, actor, audit, receipt } = self.clone();
        let key = key.or(receipt);
        let command = move |tx: &mut Tx<'_>, now| {
            let cx = RequestContext {
                settings: &setup.settings,
                actor: &actor,
                origin: engine.origin(),
                now,
            };
            let effect = |tx: &mut Tx<'_>| {
                let reply = to_json(change(tx, cx)?)?;
                audit.iter().try_for_each(|audit| audit.enter(tx, cx, &reply))?;
                Ok(reply)
            };
            match &key {
                Some(key) => tx.once(key, now, effect),
                None => effect(tx),
            }
        };
        self.engine.write(command).await
    }

    fn key(
        &self,
        operation: &str,
        body: &impl Serialize,
        id: Option<&str>,
    ) -> Result<Option<RequestKey>> {
        let Some(id) = id else { return Ok(None) };
        if id.is_empty() || id.len() > MAX_REQUEST_ID_BYTES {
            let message = format!("must be from 1 to {MAX_REQUEST_ID_BYTES} bytes; a UUID will do");
            return Err(Error::invalid("request_id", message));
        }
        Ok(Some(RequestKey {
            principal: self.actor.name.clone(),
            request_id: id.to_owned(),
            body_hash: digest::of_json(json!([operation, to_json(body)?])),
        }))
    }
}
