use jiff::Timestamp;
use rota_core::access::audit::AuditEntry;
use rota_core::base::{PlanId, Result};

use crate::sql::Row;
use crate::{Tx, params};

fn read(row: &mut Row) -> Result<AuditEntry> {
    Ok(AuditEntry {
        id: row.take()?,
        at: row.take()?,
        actor: row.take()?,
        action: row.take()?,
        plan_id: row.take()?,
        run_id: row.take()?,
        detail: row.take()?,
    })
}

impl Tx<'_> {
    /// Newest first, from just below the id `before`.
    pub fn audit_trail(
        &mut self,
        plan: Option<&PlanId>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<AuditEntry>> {
        const SELECT: &str = "SELECT seq, at, actor, action, plan_id, run_id, detail FROM audit";
        const PAGE: &str = "seq < $1 ORDER BY seq DESC LIMIT $2";
        let before = before.unwrap_or(u64::MAX);
        match plan {
            Some(plan) => {
                let sql = format!("{SELECT} WHERE plan_id = $3 AND {PAGE}");
                self.all(&sql, params![before, limit, plan], read)
            }
            None => self.all(&format!("{SELECT} WHERE {PAGE}"), params![before, limit], read),
        }
    }

    /// Gives the entry the next id, whatever its own.
    pub fn put_audit(&mut self, entry: &AuditEntry) -> Result<()> {
        let AuditEntry { at, actor, action, plan_id, run_id, detail, .. } = entry;
        self.submit(
            "INSERT INTO audit (seq, at, actor, action, plan_id, run_id, detail)
             VALUES ((SELECT COALESCE(MAX(seq), 0) + 1 FROM audit), $1, $2, $3, $4, $5, $6)",
            params![at, actor, action, plan_id, run_id, detail],
        )
    }

    /// Removes those of the first `limit` entries that are older than `horizon`, and counts them.
    pub fn prune_audit(&mut self, horizon: Timestamp, limit: u64) -> Result<u64> {
        let sql = "DELETE FROM audit
                   WHERE seq IN (SELECT seq FROM audit ORDER BY seq LIMIT $2) AND at < $1";
        self.execute(sql, params![horizon, limit])
    }
}
