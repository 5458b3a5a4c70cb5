use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::id::RunId;
use rota_core::journal::{Entry, Event, State, Transcript};
use rota_core::notice::{Notice, NoticeKind};
use rota_core::thread::Thread;
use rota_core::workspace::kept_worktree_notice;

use super::RunRow;
use crate::sql::{Json, Row};
use crate::{Tx, params};

impl Tx<'_> {
    /// Up to `limit` events of the run with this `seq`, from the index `from`.
    pub fn events(&mut self, run_seq: u64, from: u32, limit: usize) -> Result<Vec<Entry>> {
        self.all(
            "SELECT position, at, event FROM events WHERE run_seq = $1 AND position >= $2
             ORDER BY position LIMIT $3",
            params![run_seq, from, limit],
            |row| Ok(Entry { index: row.take()?, at: row.take()?, event: row.take_json()? }),
        )
    }

    /// Adds to a run's journal. The caller stores `row` afterwards.
    pub(crate) fn append(
        &mut self,
        row: &mut RunRow,
        event: Event,
        at: Timestamp,
    ) -> Result<Entry> {
        let entry = Entry { index: row.events, at, event };
        self.submit(
            "INSERT INTO events (run_seq, position, at, event) VALUES ($1, $2, $3, $4)",
            params![row.seq, entry.index, at, Json(&entry.event)],
        )?;
        self.retie(row.seq, &entry.event)?;
        row.events += 1;
        Ok(entry)
    }

    pub fn has_kept_worktree(&mut self, run_seq: u64) -> Result<bool> {
        let journal = self.events(run_seq, 0, usize::MAX)?;
        Ok(journal.iter().any(|entry| matches!(entry.event, Event::WorktreeKept { .. })))
    }

    /// Says where the work is of a run that ended with no driver to say so.
    pub fn keep_worktree(&mut self, run: &RunId, path: String, now: Timestamp) -> Result<()> {
        let Some(mut row) = self.run(run)? else { return Ok(()) };
        self.tell_inbox_of_run(kept_worktree_notice(&path), &row, now)?;
        self.append(&mut row, Event::WorktreeKept { path }, now)?;
        // Storing the whole row would erase what the run said at its end.
        self.put_progress(&row)
    }

    /// Adds to the journal of a run that has ended, and to the inbox.
    pub fn note_on_ended_run(&mut self, run: &RunId, text: String, now: Timestamp) -> Result<()> {
        let Some(mut row) = self.run(run)? else { return Ok(()) };
        self.tell_inbox_of_run(text.clone(), &row, now)?;
        self.append(&mut row, Event::Notified { message: text }, now)?;
        self.put_progress(&row)
    }

    pub(crate) fn tell_inbox_of_run(
        &mut self,
        text: String,
        row: &RunRow,
        now: Timestamp,
    ) -> Result<()> {
        let notice = Notice { kind: NoticeKind::RunMessage, text, channels: Vec::new() };
        self.add_run_notice(notice, row.clone(), now)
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
            params![thread.id, thread.first_turn, turn],
            Row::take,
        )?;
        runs.into_iter().try_fold(Transcript::default(), |earlier, seq| {
            Ok(self.state(seq, earlier)?.into_transcript())
        })
    }
}
