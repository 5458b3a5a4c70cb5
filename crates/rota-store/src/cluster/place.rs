//! Which node may carry a run out.

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::id::{PlanId, ThreadId};
use rota_core::journal::Event;
use rota_core::node::{NodeAffinity, tie_after};
use rota_core::plan::PlanSpec;

use crate::{RunRow, Tx, params};

impl Tx<'_> {
    /// Gives a ready run to `node`, unless it needs another's files. Returns whether it did.
    pub(crate) fn place(&mut self, row: &RunRow, spec: &PlanSpec, node: &str) -> Result<bool> {
        let may_need_files = row.run.started_at.is_none() && !spec.is_plain_message();
        let needed = if may_need_files { self.node_with_files(row)? } else { None };
        let chosen = needed.as_deref().unwrap_or(node);
        self.submit(
            "UPDATE runs SET node = $2, tie = COALESCE($3, tie) WHERE seq = $1",
            params![row.seq, chosen, needed.as_ref().map(|_| NodeAffinity::Files)],
        )?;
        // The other node may have cleared its alarm since the run was queued.
        self.wakeups.runs.add(row.wake_at.filter(|_| chosen != node));
        Ok(chosen == node)
    }

    /// A thread's project is that of the plan that opened it. A node that is no longer listed keeps
    /// only the plans that its files declare.
    fn node_with_files(&mut self, row: &RunRow) -> Result<Option<String>> {
        self.value(
            "SELECT COALESCE(
               (SELECT node FROM declarations WHERE plan_id = $1),
               (SELECT node FROM threads WHERE thread_id = $2 AND node IN (SELECT name FROM nodes)),
               (SELECT node FROM plans WHERE node IN (SELECT name FROM nodes)
                  AND plan_id = COALESCE((SELECT plan_id FROM threads WHERE thread_id = $2), $1)),
               (SELECT node FROM runs WHERE thread_id = $2 AND turn IS NOT NULL AND tie = 'files'
                  AND turn >= (SELECT first_turn FROM threads WHERE thread_id = $2)
                  AND node IN (SELECT name FROM nodes) ORDER BY turn DESC LIMIT 1))",
            params![row.run.plan_id, row.run.thread_id],
        )
    }

    /// The node that alone has a plan's project, while it is listed.
    pub fn node_of_project(&mut self, plan: &PlanId) -> Result<Option<String>> {
        let sql = "SELECT node FROM plans WHERE plan_id = $1 AND node IN (SELECT name FROM nodes)";
        self.value(sql, params![plan])
    }

    pub fn move_plan(&mut self, plan: &PlanId, node: &str, now: Timestamp) -> Result<()> {
        self.submit("UPDATE plans SET node = $2 WHERE plan_id = $1", params![plan, node])?;
        self.untie_unstarted(plan, now)
    }

    /// Has the plan's queued runs placed afresh, since one that waits for a node holds up the rest.
    pub(crate) fn untie_unstarted(&mut self, plan: &PlanId, now: Timestamp) -> Result<()> {
        self.wakeups.runs.add(Some(now));
        self.submit(
            "UPDATE runs SET node = NULL, tie = NULL, error = NULL
             WHERE plan_id = $1 AND finished_at IS NULL AND started_at IS NULL",
            params![plan],
        )
    }

    /// Keeps a thread's turns on the node whose coding agent has its conversation.
    pub fn tie_thread(&mut self, thread: &ThreadId, node: Option<&str>) -> Result<()> {
        let sql = "UPDATE threads SET node = $2 WHERE thread_id = $1";
        self.submit(sql, params![thread, node])
    }

    /// Says that whatever needed one home's files needs this node's.
    pub(crate) fn tie_all_to(&mut self, node: &str) -> Result<()> {
        let changes = [
            "UPDATE runs SET node = $1 WHERE tie IS NOT NULL",
            "UPDATE threads SET node = $1 WHERE conversation IS NOT NULL",
            "UPDATE plans SET node = $1 WHERE project LIKE '/%' AND target_kind <> 'binding'",
        ];
        changes.into_iter().try_for_each(|sql| self.submit(sql, params![node]))
    }

    /// Notes what an event leaves on the run's node. So does SQLite, whose home may become a node.
    pub(crate) fn retie(&mut self, run_seq: u64, event: &Event) -> Result<()> {
        let [loose, held] = [None, Some(NodeAffinity::Process)].map(|tie| tie_after(tie, event));
        if (loose, held) == (None, Some(NodeAffinity::Process)) {
            return Ok(());
        }
        let sql = "UPDATE runs SET tie = CASE WHEN tie IS NULL THEN $2 ELSE $3 END
                   WHERE seq = $1 AND (tie = 'process' OR tie IS NULL AND $2 <> '')";
        self.submit(sql, params![run_seq, loose, held])
    }
}
