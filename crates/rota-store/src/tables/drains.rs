use jiff::Timestamp;
use rota_core::base::Result;
use rota_core::daemon::drain::Drain;

use crate::sql::record;
use crate::{Tx, params};

record! { Drain: node, since, until }

impl Tx {
    /// The drains that are in force, the last to end first.
    pub fn drains(&mut self, now: Timestamp) -> Result<Vec<Drain>> {
        let from = "drains WHERE until IS NULL OR until > $1 ORDER BY COALESCE(until, $2) DESC";
        self.select(from, params![now, i64::MAX])
    }

    /// The drain that keeps `node` from working longest. Without a name, only one of every node.
    pub fn drain_of(&mut self, node: Option<&str>, now: Timestamp) -> Result<Option<Drain>> {
        let applies = |drain: &Drain| drain.node.is_none() || drain.node.as_deref() == node;
        Ok(self.drains(now)?.into_iter().find(applies))
    }

    /// For the loops that fire and dispatch: if they must wait, they are woken when the lease ends.
    pub fn waits_for_drain(&mut self, node: Option<&str>, now: Timestamp) -> Result<bool> {
        let Some(drain) = self.drain_of(node, now)? else { return Ok(false) };
        self.wakeups.slots.add(drain.until);
        self.wakeups.runs.add(drain.until);
        Ok(true)
    }

    /// Whether the store was restored and has not been released.
    pub fn is_paused_by_restore(&mut self) -> Result<bool> {
        Ok(self.count("SELECT COUNT(*) FROM drains WHERE until IS NULL", &[])? > 0)
    }

    /// Replaces the node's earlier lease. No lease replaces the pause after a restore.
    pub fn put_drain(&mut self, drain: &Drain) -> Result<()> {
        self.execute(
            "DELETE FROM drains WHERE until IS NOT NULL
               AND (until <= $2 OR COALESCE(node, '') = COALESCE($1, ''))",
            params![drain.node, drain.since],
        )?;
        let sql = "INSERT INTO drains (node, since, until) VALUES ($1, $2, $3)";
        self.execute(sql, params![drain.node, drain.since, drain.until])?;
        self.wake_loops(drain.since);
        Ok(())
    }

    /// Ends the drain of one node, or without a name every drain. Returns those that it ended.
    pub fn release(&mut self, node: Option<&str>, now: Timestamp) -> Result<Vec<Drain>> {
        let mut ended = self.drains(now)?;
        ended.retain(|drain| node.is_none() || drain.node.as_deref() == node);
        match node {
            Some(node) => self.execute("DELETE FROM drains WHERE node = $1", params![node])?,
            None => self.execute("DELETE FROM drains", &[])?,
        };
        self.wake_loops(now);
        Ok(ended)
    }

    /// Has dispatch woken at this time.
    pub fn wake_dispatch(&mut self, at: Option<Timestamp>) {
        self.wakeups.runs.add(at);
    }

    fn wake_loops(&mut self, now: Timestamp) {
        self.wakeups.slots.add(Some(now));
        self.wakeups.runs.add(Some(now));
        self.wakeups.deliveries.add(Some(now));
    }
}
