//! Ends runs from outside, and takes back those whose driver has died.

use std::sync::Arc;

use jiff::Timestamp;

use super::wait::requeue;
use super::{Changes, Command, Selection, StopCause};
use crate::plan::PlanSpec;
use crate::run::journal::{Event, State};
use crate::run::{Reason, RunOutcome, RunRecord, RunState, StopRequest, Trigger, node, step};

pub struct StopFacts {
    pub run: RunRecord,
    pub spec: Arc<PlanSpec>,
    /// The fold of its journal, if the cause [needs it](StopCause::needs_journal).
    pub state: State,
}

impl StopCause {
    /// Whether the run's outcome depends on how far it had got.
    pub fn needs_journal(&self, run: &RunRecord) -> bool {
        match self {
            Self::Cancel(_) => run.state.running().is_none(),
            Self::Superseded | Self::NodeAway(_) => true,
            Self::Skip(_) | Self::Damage(_) => false,
        }
    }
}

pub fn stop(
    StopFacts { mut run, spec, state }: StopFacts,
    cause: StopCause,
    now: Timestamp,
) -> Changes {
    let mut changes = Changes::at(now);
    let outcome = match (&mut run.state, cause) {
        (RunState::Ended { .. }, _) => return changes,
        // Its driver ends it, once its call or process has stopped.
        (RunState::Running(running), StopCause::Cancel(reason)) => {
            running.stop.get_or_insert(StopRequest { reason });
            changes.run(run);
            return changes;
        }
        (_, StopCause::Cancel(reason)) => step::cancelled(&state, reason),
        (_, StopCause::Skip(reason)) => RunOutcome::skipped(reason),
        (_, StopCause::Superseded) => step::superseded(&state),
        (_, StopCause::NodeAway(node)) => node::given_up(&state, &node),
        (_, StopCause::Damage(error)) => RunOutcome::failed(Reason::Interrupted, error),
    };
    changes.finish(run, &spec, outcome);
    changes
}

/// `open` are a plan's unfinished runs, oldest first.
pub fn stop_runs(
    open: Vec<RunRecord>,
    selection: Selection,
    cause: &StopCause,
    now: Timestamp,
) -> Changes {
    let is_meant = |run: &RunRecord| match selection {
        Selection::All => true,
        Selection::Unstarted { spares_manual, spares_events } => {
            let is_spared = spares_manual && run.trigger == Trigger::Manual
                || spares_events && run.trigger.is_event();
            run.started_at.is_none() && !is_spared
        }
    };
    // The last goes first, so that no run that is about to end is put back in the queue.
    let then =
        open.into_iter().rev().filter(is_meant).map(|run| Command::Stop(run.id, cause.clone()));
    Changes { then: then.collect(), ..Changes::at(now) }
}

/// Puts a run whose driver has died back in the queue, or ends it if it was asked to stop.
pub fn recover(mut run: RunRecord, now: Timestamp) -> Changes {
    let mut changes = Changes::at(now);
    let stop =
        run.state.stop().map(|stop| Command::Stop(run.id.clone(), StopCause::Cancel(stop.reason)));
    changes.then.extend(stop);
    changes.journal(&mut run, Event::Resumed);
    requeue(run, &mut changes);
    changes
}
