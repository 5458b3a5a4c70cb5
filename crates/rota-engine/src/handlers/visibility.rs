//! Whether threads, notices and tokens are within a caller's rights.

use rota_api::{Error, Result};
use rota_core::access::rights::Actor;
use rota_core::notice::InboxItem;
use rota_core::plan::Permission;
use rota_core::run::thread::Thread;

use super::RequestContext;

/// A message steers whichever turn is running, with that turn's rights, and archiving or deleting a
/// thread does the same to its plans. So all that may run in it must be within the caller's rights.
pub(super) fn thread(cx: &mut RequestContext, thread: &Thread) -> Result<()> {
    let RequestContext { tx, actor, .. } = cx;
    actor.check(&tx.spec_of(thread)?)?;
    tx.plans_of_thread(&thread.id)?.iter().try_for_each(|plan| actor.check(&plan.spec))?;
    tx.open_runs_in(&thread.id)?.iter().try_for_each(|run| actor.check(&tx.spec_of_run(run)?))
}

/// A notice holds its run's output, which keeps the rights that the run had.
pub(super) fn may_read(cx: &mut RequestContext, item: &InboxItem) -> Result<bool> {
    if cx.actor.max_permission == Permission::Full {
        return Ok(true);
    }
    let spec = match &item.run_id {
        Some(id) => cx.tx.run(id)?.map(|run| cx.tx.spec_of_run(&run)).transpose()?,
        None => cx.tx.last_revision(&item.plan_id)?,
    };
    Ok(spec.is_some_and(|spec| cx.actor.check(&spec).is_ok()))
}

/// Whoever may make or revoke tokens has every scope, so only its highest permission can be exceeded.
pub(super) fn token(actor: &Actor, max_permission: Permission) -> Result<()> {
    if max_permission <= actor.max_permission {
        return Ok(());
    }
    let own = actor.max_permission;
    let message = format!("this caller may make or revoke only tokens with at most {own}");
    Err(Error::denied("max_permission", message))
}
