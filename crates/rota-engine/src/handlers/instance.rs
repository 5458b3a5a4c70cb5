//! The instance's health, its inbox and its tokens.

use rota_api::ops::{
    Authenticate, CreateToken, Done, Health, HealthReply, Inbox, InboxReply, ListTokens, MarkRead,
    NewToken, PlanCounts, RevokeToken, RunCounts, TokensReply,
};
use rota_api::{Code, Error, Result};
use rota_core::access::token::{self, Scope, Token};
use rota_core::base::text::listed;
use rota_core::define::ModelResolver;
use rota_core::plan::{ModelFields, PlanState};
use rota_core::run::Status;
use rota_core::settings::DEFAULT_PROJECT;
use rota_store::Tx;

use super::{
    ActiveRequest, Audit, Handlers, RequestContext, actor, damage, health, paging, visibility,
};

pub(super) fn register(handlers: &mut Handlers) {
    // The pipeline has identified the caller by now, which is all that is asked.
    handlers.async_read(|_, _: Authenticate| async { Ok(Done {}) });
    handlers.async_read(health);
    handlers.read(inbox);
    handlers.write(mark_read);
    handlers.write(create_token);
    handlers.read(list_tokens);
    handlers.write(revoke_token);
}

async fn health(request: ActiveRequest, _: Health) -> Result<HealthReply> {
    let (config_error, store_error) = (request.engine.config_error(), request.engine.store.fault());
    request.read(|tx, cx| Ok(HealthReply { config_error, ..status(tx, cx, store_error)? })).await
}

fn status(
    tx: &mut Tx<'_>,
    RequestContext { settings, now, .. }: RequestContext<'_>,
    store_error: Option<String>,
) -> Result<HealthReply> {
    let health_error = health::error(tx, store_error.clone(), now)?;
    let plans = PlanCounts {
        active: tx.plans_in(PlanState::Active)?,
        paused: tx.plans_in(PlanState::Paused)?,
        suspended: tx.plans_in(PlanState::Suspended)?,
        ended: tx.plans_in(PlanState::Ended)?,
        ahead_of_clock: tx.count_ahead_of_clock()?,
    };
    let open = tx.open_run_counts()?;
    let count = |wanted| open.iter().filter(|(status, _)| *status == wanted).map(|(_, n)| n).sum();
    let ahead_of_clock =
        if plans.ahead_of_clock > 0 { tx.plans_ahead_of_clock(10)? } else { Vec::new() };
    let (pending_deliveries, failed_deliveries) = tx.delivery_counts()?;
    let project = settings.project(DEFAULT_PROJECT).unwrap_or_default();
    let default_model =
        ModelResolver { settings, project: &project }.choose(&ModelFields::default(), None);
    Ok(HealthReply {
        version: env!("CARGO_PKG_VERSION").into(),
        health_error,
        plans,
        runs: RunCounts {
            queued: count(Status::Queued),
            running: count(Status::Running),
            waiting: count(Status::Waiting),
        },
        drains: tx.drains(now)?,
        next_due_at: tx.next_slot()?,
        plan_ids_ahead_of_clock: ahead_of_clock.into_iter().map(|plan| plan.id).collect(),
        unread: tx.unread()?,
        pending_deliveries,
        failed_deliveries,
        stuck_channels: tx.stuck_channels()?,
        node: settings.node.clone(),
        nodes: tx.nodes(now)?,
        providers: settings.providers.keys().cloned().collect(),
        default_model: default_model.ok().into(),
        config_error: None,
        store_error,
        daemon: None,
    })
}

fn inbox(tx: &mut Tx<'_>, cx: RequestContext<'_>, op: Inbox) -> Result<InboxReply> {
    let limit = paging::limit(op.limit)?;
    let mut items = tx.inbox(op.unread, paging::number(op.cursor.as_deref())?, limit + 1)?;
    let next_cursor = paging::cut(&mut items, limit, |last| last.id.to_string());
    let mut readable = Vec::new();
    for item in items {
        if damage::unless_damaged(visibility::may_read(tx, cx.actor, &item))? == Some(true) {
            readable.push(item);
        }
    }
    Ok(InboxReply { items: readable, unread: tx.unread()?, next_cursor })
}

/// Reading the inbox is no change that anybody would look for in the audit trail.
fn mark_read(
    tx: &mut Tx<'_>,
    _: RequestContext<'_>,
    op: MarkRead,
) -> Result<(Done, Option<Audit>)> {
    tx.mark_read(op.from, op.through).map(|()| (Done {}, None))
}

fn create_token(
    tx: &mut Tx<'_>,
    cx: RequestContext<'_>,
    op: CreateToken,
) -> Result<(NewToken, Audit)> {
    let CreateToken { name, mut scopes, max_permission } = op;
    visibility::token(cx.actor, max_permission)?;
    if name.trim().is_empty() || name.chars().count() > 100 || name.contains(char::is_control) {
        return Err(Error::invalid("name", "must be one line of 1 to 100 characters"));
    }
    if scopes.is_empty() {
        let known = listed(Scope::ALL.iter().map(|scope| scope.as_str()));
        return Err(Error::invalid("scopes", format!("give at least one of: {known}")));
    }
    scopes.sort();
    scopes.dedup();
    let made_by = cx.actor.name.strip_prefix(actor::TOKEN).map(str::to_owned);
    // The maker was checked before this transaction began, and may have been revoked since.
    if let Some(maker) = &made_by
        && tx.tokens()?.iter().all(|token| token.token_id != *maker)
    {
        return Err(actor::unknown_token());
    }
    let (token_id, token) = token::mint();
    let about = Token { token_id, name, scopes, max_permission, created_at: cx.now, made_by };
    if !tx.put_token(&about, &token)? {
        return Err(Error::invalid(
            "name",
            "another token has it; revoke that one or choose another",
        ));
    }
    let holder = format!("{}{}", actor::TOKEN, about.token_id);
    let audit = Audit::new("create_token").detail(&about.name).detail(holder);
    Ok((NewToken { token, about }, audit))
}

fn list_tokens(tx: &mut Tx<'_>, _: RequestContext<'_>, _: ListTokens) -> Result<TokensReply> {
    Ok(TokensReply { tokens: tx.tokens()? })
}

fn revoke_token(tx: &mut Tx<'_>, cx: RequestContext<'_>, op: RevokeToken) -> Result<(Done, Audit)> {
    for token in tx.tokens()?.iter().filter(|it| it.name == op.token || it.token_id == op.token) {
        visibility::token(cx.actor, token.max_permission)?;
    }
    if tx.revoke_token(&op.token)? {
        // It named a token, so it is no secret that was pasted by mistake.
        Ok((Done {}, Audit::new("revoke_token").detail(op.token)))
    } else {
        Err(Error::new(Code::NotFound, "no token has that name or id; see `rota token list`"))
    }
}
