//! Which node may carry a run out.

use rota_core::error::Result;
use rota_core::journal::Event;
use rota_core::node::{Tie, tie_after};

use crate::{RunRow, Tx, params};

impl Tx<'_> {
    /// Gives a ready run to `node`, unless it needs another's files. Returns whether it did.
    pub(crate) fn place(&mut self, row: &RunRow, node: &str) -> Result<bool> {
        let needed = if row.run.started_at.is_none() { self.node_with_files(row)? } else { None };
        let chosen = needed.as_deref().unwrap_or(node);
        self.execute(
            "UPDATE runs SET node = $2, tie = COALESCE($3, tie) WHERE seq = $1",
            params![row.seq, chosen, needed.as_ref().map(|_| Tie::Files)],
        )?;
        // The other node may have cleared its alarm since the run was queued.
        self.wakeups.runs.add(row.wake_at.filter(|_| chosen != node));
        Ok(chosen == node)
    }

    fn node_with_files(&mut self, row: &RunRow) -> Result<Option<String>> {
        let sql = "SELECT node FROM declarations WHERE plan_id = $1";
        if let Some(node) = self.value(sql, params![row.run.plan_id])? {
            return Ok(Some(node));
        }
        let Some(thread) = &row.run.thread_id else { return Ok(None) };
        // A conversation goes on where the files are that it speaks of.
        self.value(
            "SELECT node FROM runs WHERE thread_id = $1 AND turn IS NOT NULL AND tie = 'files'
               AND turn >= (SELECT first_turn FROM threads WHERE thread_id = $1)
               AND node IN (SELECT name FROM nodes) ORDER BY turn DESC LIMIT 1",
            params![thread],
        )
    }

    /// Notes what an event leaves on the run's node. So does SQLite, whose home may become a node.
    pub(crate) fn retie(&mut self, run_seq: u64, event: &Event) -> Result<()> {
        let [loose, held] = [None, Some(Tie::Process)].map(|tie| tie_after(tie, event));
        if (loose, held) == (None, Some(Tie::Process)) {
            return Ok(());
        }
        let sql = "UPDATE runs SET tie = CASE WHEN tie IS NULL THEN $2 ELSE $3 END
                   WHERE seq = $1 AND (tie = 'process' OR tie IS NULL AND $2 <> '')";
        self.execute(sql, params![run_seq, loose, held]).map(drop)
    }
}
