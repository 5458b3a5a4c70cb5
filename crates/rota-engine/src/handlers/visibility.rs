//! Whether threads, notices and tokens are within a caller's rights.

use rota_api::{Error, Result};
use rota_core::access::rights::Actor;
use rota_core::notice::InboxItem;
use rota_core::plan::Permission;
use rota_core::run::thread::Thread;
use rota_store::Tx;

/// A message steers whichever turn is running, with that turn's rights, and archiving or deleting a
/// thread does the same to its plans. So all that may run in it must be within the caller's rights.
pub(super) fn thread(tx: &mut Tx<'_>, actor: &Actor, thread: &Thread) -> Result<()> {
    actor.check(&tx.spec_of(thread)?)?;
    for plan in tx.plans_of_thread(&thread.id)? {
        actor.check(&plan.spec)?;
    }
    for run in tx.open_runs_in(&thread.id)? {
        actor.check(&tx.revision(&run.plan_id, run.plan_revision)?)?;
    }
    Ok(())
}

/// A notice holds its run's output, which keeps the rights that the run had.
pub(super) fn may_read(tx: &mut Tx<'_>, actor: &Actor, item: &InboxItem) -> Result<bool> {
    if actor.max_permission == Permission::Full {
        return Ok(true);
    }
    let spec = match &item.run_id {
        Some(id) => match tx.run(id)? {
            Some(run) => Some(tx.revision(&run.plan_id, run.plan_revision)?),
            None => None,
        },
        None => tx.last_revision(&item.plan_id)?,
    };
    Ok(spec.is_some_and(|spec| actor.check(&spec).is_ok()))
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
