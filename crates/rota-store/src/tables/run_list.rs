//! Lists of runs, newest first.

use jiff::Timestamp;
use rota_core::base::{PlanId, Result};
use rota_core::run::search::Query;
use rota_core::run::{RunRecord, Status};

use crate::sql::{ToColumn, Value};
use crate::{Tx, params};

/// As [`rota_core::run::Run::is_empty`].
const EMPTY: &str = "(status = 'succeeded' AND COALESCE(reason, '') = 'nothing_new'
                      OR status = 'skipped' AND COALESCE(reason, '') = 'precheck')";

/// Among how many of the newest runs each plan's last is shown even if it is empty.
const RECENT: u64 = 5000;

/// Which runs a list holds. Every part that is given must match.
#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    pub plan: Option<PlanId>,
    pub project: Option<String>,
    pub status: Option<Status>,
    /// Runs that ended before this are left out.
    pub since: Option<Timestamp>,
    pub search: Option<Query>,
    /// Leaves out the empty runs, except for each plan's last.
    pub hides_empty: bool,
    /// Leaves out what has been retried, and what was no work of its plan's.
    pub only_retryable: bool,
}

const UNSUCCESSFUL: &str =
    "(status IN ('failed', 'uncertain') OR status IN ('cancelled', 'skipped'))";

/// The conditions of a statement, and its parameters.
#[derive(Clone, Default)]
pub(super) struct Conditions {
    pub clauses: Vec<String>,
    pub params: Vec<Value>,
}

impl Conditions {
    /// `VALUE` in `clause` stands for `value`.
    pub fn add(&mut self, clause: &str, value: &dyn ToColumn) {
        self.params.push(value.to_column());
        self.clauses.push(clause.replace("VALUE", &format!("${}", self.params.len())));
    }

    /// The end of a statement for the newest rows, by the column `seq`, that lie below `before`.
    pub fn page(mut self, seq: &str, before: u64, limit: usize) -> (String, Vec<Value>) {
        self.add(&format!("{seq} < VALUE ORDER BY {seq} DESC"), &before);
        self.params.push(limit.to_column());
        (format!("{} LIMIT ${}", self.clauses.join(" AND "), self.params.len()), self.params)
    }
}

impl Tx {
    pub fn latest_run(&mut self, plan: &PlanId) -> Result<Option<RunRecord>> {
        Ok(self.runs_where("plan_id = $1 ORDER BY seq DESC LIMIT 1", params![plan])?.pop())
    }

    /// From just below the `seq` that `before` names.
    pub fn list_runs(
        &mut self,
        filter: &RunFilter,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<RunRecord>> {
        let (conditions, before) = (self.conditions(filter)?, before.unwrap_or(u64::MAX));
        if let Some(query) = &filter.search {
            return self.search_runs(query, conditions, before, limit);
        }
        let (clause, params) = conditions.page("seq", before, limit);
        self.runs_where(&clause, &params)
    }

    /// The statuses of the newest runs that match, whatever the filter searches for.
    pub fn statuses(&mut self, filter: &RunFilter, limit: usize) -> Result<Vec<Status>> {
        let (clause, params) = self.conditions(filter)?.page("seq", u64::MAX, limit);
        self.all(&format!("SELECT status FROM runs WHERE {clause}"), &params)
    }

    fn conditions(&mut self, filter: &RunFilter) -> Result<Conditions> {
        let mut all = Conditions::default();
        filter.plan.iter().for_each(|plan| all.add("plan_id = VALUE", plan));
        filter.project.iter().for_each(|project| all.add("project = VALUE", project));
        if let Some(status) = filter.status {
            all.add("status = VALUE", &status);
            // These are spelled as in `runs_unsuccessful` and `runs_finished`, or no index is used.
            all.clauses.extend(match status {
                Status::Failed | Status::Uncertain | Status::Cancelled | Status::Skipped => {
                    Some(UNSUCCESSFUL.into())
                }
                Status::Queued | Status::Running | Status::Waiting => {
                    Some("finished_at IS NULL".into())
                }
                Status::Succeeded => None,
            });
        }
        if let Some(since) = filter.since {
            all.add("COALESCE(finished_at, VALUE) >= VALUE", &since);
            all.add("seq >= VALUE", &self.first_run_since(since)?);
        }
        if filter.hides_empty {
            let newest = self.count("SELECT MAX(seq) FROM runs", &[])?;
            let last = match filter.plan {
                Some(_) => "SELECT MAX(seq) FROM runs WHERE plan_id = $1 AND seq > VALUE",
                None => "SELECT MAX(seq) FROM runs WHERE seq > VALUE GROUP BY plan_id || ''",
            };
            let from = if filter.plan.is_some() { 0 } else { newest.saturating_sub(RECENT) };
            all.add(&format!("(NOT {EMPTY} OR seq IN ({last}))"), &from);
        }
        if filter.only_retryable {
            let retried = "SELECT 1 FROM retries WHERE retried_id = run_id";
            all.clauses.push(format!("rehearsal = 0 AND input IS NULL AND NOT EXISTS ({retried})"));
        }
        Ok(all)
    }

    /// Where a list can stop. The sum keeps the database from reading the runs in the order of `seq`.
    fn first_run_since(&mut self, since: Timestamp) -> Result<u64> {
        let ended =
            self.value("SELECT MIN(seq + 0) FROM runs WHERE finished_at >= $1", params![since])?;
        let open = self.value("SELECT MIN(seq + 0) FROM runs WHERE finished_at IS NULL", &[])?;
        Ok(ended.into_iter().chain(open).min().unwrap_or(u64::MAX))
    }
}
