use rota_core::base::Result;
use rota_core::run::journal::{Entry, Event, State, Transcript};
use rota_core::run::thread::Thread;

use crate::sql::record;
use crate::{Tx, params};

record! { Entry: index = "position", at, event }

impl Tx {
    /// Up to `limit` events of the run with this `seq`, from the index `from`.
    pub fn events(&mut self, run_seq: u64, from: u32, limit: usize) -> Result<Vec<Entry>> {
        let events = "events WHERE run_seq = $1 AND position >= $2 ORDER BY position LIMIT $3";
        self.select(events, params![run_seq, from, limit])
    }

    pub fn has_kept_worktree(&mut self, run_seq: u64) -> Result<bool> {
        let journal = self.events(run_seq, 0, usize::MAX)?;
        Ok(journal.iter().any(|entry| matches!(entry.event, Event::WorktreeKept { .. })))
    }

    /// Folds a run's journal on top of what its thread had said before it.
    pub fn state(&mut self, run_seq: u64, earlier: Transcript) -> Result<State> {
        let mut state = State::continuing(earlier);
        self.events(run_seq, 0, usize::MAX)?.into_iter().for_each(|entry| state.apply(entry));
        Ok(state)
    }

    /// What was said in a thread's turns before `turn`, since it was last compacted. A run that
    /// gave its place to the next slot said nothing.
    pub fn transcript(&mut self, thread: &Thread, turn: u32) -> Result<Transcript> {
        let runs = self.all(
            "SELECT seq FROM runs WHERE thread_id = $1 AND turn >= $2 AND turn < $3
               AND turn IS NOT NULL AND NOT (status = 'skipped' AND reason = 'replaced') ORDER BY turn",
            params![thread.id, thread.first_turn, turn])?;
        runs.into_iter().try_fold(Transcript::default(), |earlier, seq| {
            Ok(self.state(seq, earlier)?.into_transcript())
        })
    }
}
