//! Look-ups across runs and spending for people to glance at. Each reads along one index.

use jiff::Timestamp;
use jiff::civil::Date;
use rota_core::base::{PlanId, Result, RunId, Usd};
use rota_core::run::{RunRecord, Status};

use crate::{Tx, params};

/// Spelled as in `runs_waiting`, or the index is not used.
const FOR_PERSON: &str = "status = 'waiting' AND reason NOT IN ('quota', 'outage', 'budget')";
/// Spelled as in `runs_failed`.
const FAILED_SINCE: &str = "status IN ('failed', 'uncertain') AND finished_at >= $1";

impl Tx {
    /// Oldest first.
    pub fn runs_waiting_for_person(&mut self, limit: usize) -> Result<Vec<RunRecord>> {
        self.runs_where(&format!("{FOR_PERSON} ORDER BY seq LIMIT $1"), params![limit])
    }

    pub fn count_waiting_for_person(&mut self) -> Result<u64> {
        self.count(&format!("SELECT COUNT(*) FROM runs WHERE {FOR_PERSON}"), &[])
    }

    /// Newest first.
    pub fn runs_failed_since(&mut self, since: Timestamp, limit: usize) -> Result<Vec<RunRecord>> {
        let clause = format!("{FAILED_SINCE} ORDER BY finished_at DESC LIMIT $2");
        self.runs_where(&clause, params![since, limit])
    }

    pub fn count_failed_since(&mut self, since: Timestamp) -> Result<u64> {
        self.count(&format!("SELECT COUNT(*) FROM runs WHERE {FAILED_SINCE}"), params![since])
    }

    /// A plan's runs, less rehearsals, with when each was due. Newest first.
    pub fn outcomes(
        &mut self,
        plan: &PlanId,
        limit: usize,
    ) -> Result<Vec<(RunId, Timestamp, Status)>> {
        let sql = "SELECT run_id, due_at, status FROM runs WHERE plan_id = $1 AND rehearsal = 0
                   ORDER BY seq DESC LIMIT $2";
        self.all(sql, params![plan, limit])
    }

    /// A plan's model calls and their cost, for each day since `from` that had any.
    pub fn daily_spending(&mut self, plan: &PlanId, from: Date) -> Result<Vec<(Date, u64, Usd)>> {
        let sql = "SELECT day, CAST(SUM(calls) AS BIGINT), CAST(SUM(cost) AS BIGINT) FROM spending
                   WHERE plan_id = $1 AND day >= $2 GROUP BY day ORDER BY day";
        self.all(sql, params![plan, from])
    }
}
