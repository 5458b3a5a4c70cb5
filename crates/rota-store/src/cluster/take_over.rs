//! Declares silent nodes away, and sees to the runs that they leave behind.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use rota_core::error::{Code, Result};
use rota_core::id::RunId;
use rota_core::journal::Transcript;
use rota_core::node::{self, PATIENCE, REMEMBERED, SILENCE, STEADY};

use crate::sql::{Row, Value};
use crate::{Member, RunRow, Tx, params};

/// The most runs of each kind that one command sees to.
const BATCH: usize = 1024;

impl Tx<'_> {
    /// Silence is measured between two readings of the server's clock: the other node's last beat
    /// and the judge's own. Returns the nodes that are away as of now.
    pub fn take_over(&mut self, judge: &Member, now: Timestamp) -> Result<Vec<String>> {
        let sql = "SELECT beat_at FROM nodes
                   WHERE name = $1 AND life = $2 AND state = 'up' AND beat_at - steady_since >= $3";
        let Some(heard) = self.value::<i64>(sql, params![judge.name, judge.life, STEADY])? else {
            return Ok(Vec::new());
        };
        let ago = |span: Duration| heard - span.as_micros() as i64;
        // A beat that comes at this moment meets this on the node's row, and one of them wins.
        let sql =
            "UPDATE nodes SET state = 'away' WHERE state = 'up' AND beat_at <= $1 RETURNING name";
        let away = self.all(sql, params![ago(SILENCE)], Row::take)?;
        let sql = "DELETE FROM nodes WHERE state <> 'up' AND beat_at < $1";
        self.execute(sql, params![ago(REMEMBERED)])?;

        let is_owned = "COALESCE(node, '') IN (SELECT name FROM nodes WHERE state = 'up')";
        if !self.running_on(&format!("NOT {is_owned}"), &[])?.is_empty() {
            let owned = self.running_on(is_owned, &[])?;
            self.recover_runs(&owned, now)?;
        }
        let untied = self.execute(
            "UPDATE runs SET tie = NULL WHERE finished_at IS NULL AND tie = 'process'
               AND node NOT IN (SELECT name FROM nodes WHERE state = 'up')",
            &[],
        )?;
        self.wakeups.runs.add((untied > 0).then_some(now));

        // A node that is only being restarted is back before anybody is told.
        let stranded = "tie = 'files' AND wake_at <= $1 AND error IS NULL
            AND node NOT IN (SELECT name FROM nodes WHERE state = 'up' OR beat_at > $2)";
        self.each_open_run(stranded, params![now, ago(SILENCE)], now, |tx, row, node| {
            let spec = tx.revision(&row.run.plan_id, row.run.plan_revision)?;
            let (why, notice) = node::absence(&spec, &row.run, node);
            tx.execute("UPDATE runs SET error = $2 WHERE seq = $1", params![row.seq, why])?;
            tx.wakeups.run_changed = true;
            if row.run.rehearsal { Ok(()) } else { tx.add_run_notice(notice, row, now) }
        })?;
        let hopeless = "tie = 'files' AND error IS NOT NULL AND wake_at < $1";
        self.each_open_run(hopeless, params![ago(PATIENCE)], now, |tx, row, node| {
            let spec = tx.revision(&row.run.plan_id, row.run.plan_revision)?;
            let outcome = node::given_up(&tx.state(row.seq, Transcript::default())?, node);
            tx.finish(row, &spec, outcome, now).map(drop)
        })?;
        Ok(away)
    }

    /// The runs that other nodes than this one are driving.
    pub fn driven_elsewhere(&mut self, node: &str) -> Result<HashSet<RunId>> {
        self.running_on("node <> $1", params![node])
    }

    /// A coding agent's run keeps its driver while it waits.
    fn running_on(&mut self, nodes: &str, params: &[Value]) -> Result<HashSet<RunId>> {
        let sql = format!(
            "SELECT run_id FROM runs
             WHERE finished_at IS NULL AND status <> 'queued' AND wake_at IS NULL AND {nodes}"
        );
        Ok(self.all(&sql, params, Row::take::<RunId>)?.into_iter().collect())
    }

    /// `see_to` is also given the run's node. One run that cannot be read stops no other.
    fn each_open_run(
        &mut self,
        clause: &str,
        params: &[Value],
        now: Timestamp,
        see_to: impl Fn(&mut Tx<'_>, RunRow, &str) -> Result<()>,
    ) -> Result<()> {
        let sql = format!(
            "SELECT run_id, node FROM runs WHERE finished_at IS NULL AND {clause} LIMIT {BATCH}"
        );
        let read = |row: &mut Row| Ok((row.take::<RunId>()?, row.take::<String>()?));
        for (id, node) in self.all(&sql, params, read)? {
            let open = |row: &RunRow| row.run.finished_at.is_none();
            let one = |tx: &mut Tx<'_>| {
                tx.run(&id)?.filter(open).map_or(Ok(()), |row| see_to(tx, row, &node))
            };
            match self.attempt(one)? {
                Ok(()) => {}
                Err(error) if error.code == Code::Unavailable => return Err(error),
                Err(error) => self.fail_damaged_run(&id, &error.message, now)?,
            }
        }
        Ok(())
    }
}
