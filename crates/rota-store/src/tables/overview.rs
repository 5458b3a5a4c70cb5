//! Look-ups across runs and spending for people to glance at. Each reads along one index.

use jiff::Timestamp;
use jiff::civil::Date;
use rota_core::base::{PlanId, Result, RunId, ThreadId, Usd};
use rota_core::run::{Reason, RunRecord, Status};

use crate::{Tx, params};

/// Spelled as in `runs_waiting`, or the index is not used.
const FOR_PERSON: &str =
    "status = 'waiting' AND reason <> 'quota' AND reason NOT IN ('outage', 'budget')";
/// Spelled as in `runs_failed`.
const FAILED: &str = "status IN ('failed', 'uncertain')";
/// Spelled as in `runs_unfunded`.
const UNFUNDED: &str = "status = 'skipped' AND reason IN ('budget', 'quota')";
/// The ends that say whether a plan's work gets done. The `||` keeps the look-up on `runs_of_plan`.
const CONCLUSIVE: &str = "rehearsal = 0 AND input IS NULL
    AND (status || '' IN ('succeeded', 'failed', 'uncertain')
         OR status || '' = 'skipped' AND reason IN ('budget', 'quota', 'precheck'))";
/// How many of the latest failures are looked through for their plans.
const SEARCHED: usize = 5000;

impl Tx {
    /// Oldest first.
    pub fn runs_waiting_for_person(&mut self, limit: usize) -> Result<Vec<RunRecord>> {
        self.runs_where(&format!("{FOR_PERSON} ORDER BY seq LIMIT $1"), params![limit])
    }

    pub fn count_waiting_for_person(&mut self) -> Result<u64> {
        self.count(&format!("SELECT COUNT(*) FROM runs WHERE {FOR_PERSON}"), &[])
    }

    pub fn waiting_by_reason(&mut self) -> Result<Vec<(Reason, u64)>> {
        let sql =
            "SELECT reason, COUNT(*) FROM runs WHERE finished_at IS NULL AND status = 'waiting'
                   GROUP BY reason";
        self.all(sql, &[])
    }

    /// The last run of each plan whose last run did not do its work, newest first. It looks at the
    /// plans that count failures, and at those with such a run since `since`. Paused plans are
    /// left out.
    pub fn setbacks(&mut self, since: Timestamp, limit: usize) -> Result<Vec<(RunId, Status)>> {
        let recent = |which: &str, name: &str| {
            format!(
                "SELECT plan_id FROM (SELECT plan_id FROM runs WHERE {which} AND finished_at >= $1
                   ORDER BY finished_at DESC LIMIT $3) AS {name}"
            )
        };
        let (failed, unfunded) = (recent(FAILED, "failed"), recent(UNFUNDED, "unfunded"));
        let sql = format!(
            "SELECT run_id, status FROM runs WHERE seq IN (
               SELECT (SELECT seq FROM runs WHERE runs.plan_id = plans.plan_id AND {CONCLUSIVE}
                       ORDER BY seq DESC LIMIT 1)
               FROM plans WHERE state <> 'paused' AND plan_id IN ({failed} UNION {unfunded} UNION
                 SELECT plan_id FROM (SELECT plan_id FROM plans WHERE failures > 0 AND state || '' = 'active'
                   LIMIT $2) AS failing))
             AND status <> 'succeeded' AND NOT (status = 'skipped' AND reason = 'precheck')
             ORDER BY seq DESC LIMIT $2"
        );
        self.all(&sql, params![since, limit, SEARCHED])
    }

    /// A thread's turns from the number `first` on, in order.
    pub fn turns(&mut self, thread: &ThreadId, first: u32, limit: usize) -> Result<Vec<RunRecord>> {
        let clause = "thread_id = $1 AND turn IS NOT NULL AND turn >= $2 ORDER BY turn LIMIT $3";
        self.readable_runs(clause, params![thread, first, limit])
    }

    /// What people said that a running turn took, among the plan's `limit` runs after `turn`.
    pub fn messages_after(
        &mut self,
        (thread, plan): (&ThreadId, &PlanId),
        turn: &RunRecord,
        limit: usize,
    ) -> Result<Vec<RunRecord>> {
        let clause =
            "seq IN (SELECT seq FROM runs WHERE plan_id = $2 AND seq > $3 ORDER BY seq LIMIT $4)
                      AND thread_id || '' = $1 AND input IS NOT NULL AND disposition = 'steered'";
        self.readable_runs(clause, params![thread, plan, turn.seq, limit])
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
