//! Adds to what a run shows, without changing its state.

use jiff::Timestamp;

use super::record::for_the_inbox;
use super::{Change, Changes};
use crate::journal::Event;
use crate::node;
use crate::plan::PlanSpec;
use crate::run::RunRecord;

/// Adds an event to the journal of a run that has ended, and `text` to the inbox.
pub fn note_on_ended_run(
    mut run: RunRecord,
    event: Event,
    text: String,
    now: Timestamp,
) -> Changes {
    let mut changes = Changes::at(now);
    changes.run_notice(&run, for_the_inbox(text));
    changes.journal(&mut run, event);
    changes.write(Change::Progress(run.into()));
    changes
}

/// Says that a run waits for the only node that may carry it out.
pub fn note_absent_node(run: &RunRecord, spec: &PlanSpec, node: &str, now: Timestamp) -> Changes {
    let (mut changes, (why, notice)) = (Changes::at(now), node::absence(spec, &run.id, node));
    changes.write(Change::AwaitsNode { run_seq: run.seq, why });
    if !run.is_rehearsal() {
        changes.run_notice(run, notice);
    }
    changes
}
