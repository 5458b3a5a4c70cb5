//! Adds to what a run shows, without changing its state.

use jiff::Timestamp;

use super::record::for_the_inbox;
use super::{Change, Changes};
use crate::notice::Notice;
use crate::plan::PlanSpec;
use crate::run::journal::Event;
use crate::run::{NoticeKind, RunRecord};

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
    let mut changes = Changes::at(now);
    let why = format!(
        "It needs the files of node {node}, which is away. It goes on when rota runs there again, \
         and fails after a day. `rota cancel {}` ends it now.",
        run.id.short()
    );
    let notice =
        Notice::alert(NoticeKind::RunWaiting, spec, format!("\"{}\" waits. {why}", spec.name));
    changes.write(Change::AwaitsNode { run_seq: run.seq, why });
    if !run.is_rehearsal() {
        changes.run_notice(run, notice);
    }
    changes
}
