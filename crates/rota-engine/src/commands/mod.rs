//! Carries out the decisions of `rota_core::lifecycle`: load the facts, decide, apply the changes,
//! and go on with whatever follows, all within the caller's transaction.

mod plans;
mod runs;

use jiff::Timestamp;
pub use plans::*;
use rota_core::base::{Code, Error, Result};
use rota_core::lifecycle::{self, Changes, Command};
use rota_store::{Tx, load};
pub use runs::*;

/// Applies `changes`, and carries out the commands that follow from them until none is left.
pub fn commit(tx: &mut Tx<'_>, mut changes: Changes) -> Result<()> {
    let (now, mut pending) = (changes.now, Vec::new());
    loop {
        rota_store::apply(tx, changes.writes, now)?;
        pending.extend(changes.then.into_iter().rev());
        let Some(command) = pending.pop() else { return Ok(()) };
        changes = decide(tx, command, now)?.unwrap_or(Changes::at(now));
    }
}

pub fn execute(tx: &mut Tx<'_>, command: Command, now: Timestamp) -> Result<()> {
    commit(tx, Changes::of(command, now))
}

/// Each command has facts of its own, so it sees all that the earlier ones did. `None` means that
/// its plan or run is gone.
fn decide(tx: &mut Tx<'_>, command: Command, now: Timestamp) -> Result<Option<Changes>> {
    Ok(Some(match command {
        Command::Enqueue(run, spec) => lifecycle::enqueue(load::enqueue(tx, *run, spec, now)?, now),
        Command::Finish(run, spec, outcome) => {
            lifecycle::finish(load::finish(tx, &run, &spec, &outcome)?, (*run, &spec), outcome, now)
        }
        Command::Stop(id, cause) => {
            let Some(run) = tx.run(&id)? else { return Ok(None) };
            lifecycle::stop(load::stop(tx, run, &cause)?, cause, now)
        }
        Command::StopRuns(plan, selection, cause) => {
            lifecycle::stop_runs(tx.open_runs(&plan)?, selection, &cause, now)
        }
        Command::UnblockNext(plan, thread) => {
            lifecycle::unblock_next(load::unblock_next(tx, &plan, thread.as_ref(), now)?, now)
        }
        Command::AcceptEvent { plan, key, payload } => {
            let Some(plan) = tx.plan(&plan)? else { return Ok(None) };
            lifecycle::accept_event(load::accept_event(tx, plan, now)?, key, payload, now).0
        }
        Command::NotifyOnce(once) => {
            let sent = tx.sent_notices(&once.subject, once.forgotten_at)?;
            lifecycle::notify_once(once, sent, now)
        }
        Command::AnnounceUnreadable { run, plan, name, error } => {
            let facts = load::announce_unreadable(tx, &run, &plan)?;
            lifecycle::announce_unreadable(facts, (run, &error), (&plan, &name), now)
        }
        Command::ReviewRuns(plan) => {
            let Some(plan) = tx.plan(&plan)? else { return Ok(None) };
            lifecycle::review_runs(load::review_runs(tx, plan)?, now)
        }
        Command::DeletePlan(plan) => {
            let dependents = tx.dependents(&plan)?;
            lifecycle::delete_plan(plan, dependents, now)
        }
    }))
}

/// Runs `part` so that a damaged record undoes it alone, and is the inner error. A database that is
/// unavailable fails the whole transaction instead.
fn isolated<T>(
    tx: &mut Tx<'_>,
    part: impl FnOnce(&mut Tx<'_>) -> Result<T>,
) -> Result<Result<T, Error>> {
    match tx.attempt(part)? {
        Err(error) if error.code == Code::Unavailable => Err(error),
        result => Ok(result),
    }
}
