//! Gives a running turn the input that is queued for its thread.
//!
//! A queued run is itself the stored input, so none can be lost: what no turn takes starts a turn of
//! its own.

use super::claim::too_late;
use super::{Changes, Pending};
use crate::access::rights::may_steer;
use crate::plan::PlanSpec;
use crate::run::journal::{Entry, Event};
use crate::run::payload::Payload;
use crate::run::{Disposition, EndStatus, RunOutcome, RunRecord};

pub struct Input {
    pub pending: Pending,
    pub payload: Option<Payload>,
}

/// Leaves in `inputs` those that may not steer this turn.
pub(super) fn take_input(
    (run, spec): (&mut RunRecord, &PlanSpec),
    inputs: &mut Vec<Input>,
    changes: &mut Changes,
) -> Vec<Entry> {
    let mut entries = Vec::new();
    for Input { mut pending, payload } in std::mem::take(inputs) {
        if let Some(outcome) = too_late(&mut pending, changes.now) {
            changes.finish(pending.run, &pending.spec, outcome);
            continue;
        }
        // Only the owner speaks by hand, and may steer anything.
        let message = pending.run.trigger.message();
        if pending.awaits_its_plan || message.is_none() && !may_steer(&pending.spec, spec) {
            inputs.push(Input { pending, payload });
            continue;
        }
        let text = match payload {
            Some(payload) => payload.for_agent(pending.spec.instructions()),
            None => message.unwrap_or(pending.spec.instructions()).to_owned(),
        };
        entries.push(
            changes.journal(run, Event::Input { text, steered_by: Some(pending.run.id.clone()) }),
        );
        let taken = RunRecord {
            started_at: Some(changes.now),
            disposition: Some(Disposition::Steered),
            served_by: run.served_by.clone(),
            open_command: run.open_command.clone(),
            ..pending.run
        };
        changes.finish(taken, &pending.spec, RunOutcome::plain(EndStatus::Succeeded));
    }
    entries
}
