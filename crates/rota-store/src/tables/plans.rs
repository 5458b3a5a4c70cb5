use jiff::Timestamp;
use rota_core::base::{Code, Error, PlanId, Result, ThreadId};
use rota_core::plan::{Memory, Plan, PlanSpec, PlanState, Suspension, TargetKind};
use rota_core::run::RunRecord;
use rota_core::trigger::event::upstream;

use crate::sql::{Record, ToColumn, Value, Values, record, values};
use crate::tx::{ByPlan, containing, past_prefix};
use crate::{Tx, params};

record! { Plan:
    id = "p.plan_id", revision = "p.revision", spec, suspended, next_slot, armed_at,
    ahead_of_clock = "stranded", ended_by_run, skipped_through, run_count, failures, last_success_at,
    source_thread = "source_thread_id", created_at, updated_at
}

/// A plan whose revision is missing still has a row, and reads as damaged.
const TABLES: &str =
    "plans p LEFT JOIN plan_revisions r ON r.plan_id = p.plan_id AND r.revision = p.revision";

const MEMORY: &str = "SELECT memory FROM plan_memory WHERE plan_id = $1";

/// The columns that change without a new revision.
fn state_of(plan: &Plan) -> Values {
    let Plan { suspended, next_slot, armed_at, ahead_of_clock, run_count, failures, .. } = plan;
    // Lists are in this order, with the plans that have no slot last.
    let due_at = plan.next_due_at().map_or(i64::MAX, |at| at.as_microsecond());
    values! {
        state = plan.state(), suspended, next_slot, due_at, armed_at, stranded = ahead_of_clock,
        ended_by_run = plan.ended_by_run, skipped_through = plan.skipped_through, run_count, failures
    }
}

/// Which plans a list holds. Every part that is given must match.
#[derive(Clone, Debug, Default)]
pub struct PlanFilter {
    pub project: Option<String>,
    /// Plans made in this conversation, or bound to it, match whatever their project.
    pub or_thread: Option<ThreadId>,
    pub name: Option<String>,
    pub state: Option<PlanState>,
    pub enabled: Option<bool>,
    pub ended: Option<bool>,
    pub target_kind: Option<TargetKind>,
    pub thread_prefix: Option<String>,
    /// The sort key and id of the last plan of the page before.
    pub after: Option<(i64, PlanId)>,
    /// Orders the plans by name instead, from just past this id and name.
    pub after_name: Option<(PlanId, String)>,
}

/// A plan, with what is known of it even if its record is damaged.
#[derive(Debug)]
pub struct PlanRow {
    pub id: PlanId,
    /// In lower case.
    pub name: String,
    pub state: PlanState,
    pub sort_key: i64,
    pub plan: Result<Plan>,
}

record! { PlanRow: id = "p.plan_id", name = "name_key", state, sort_key = "due_at", plan = "" }

fn rows_where(clause: &str) -> String {
    format!("{}{} FROM {TABLES} WHERE {clause}", PlanRow::COLUMNS, Plan::COLUMNS)
}

impl Tx {
    fn plan_rows(&mut self, clause: &str, params: &[Value]) -> Result<Vec<PlanRow>> {
        self.all(&format!("SELECT {}", rows_where(clause)), params)
    }

    /// A plan whose record cannot be read is left out, so that it hides no other.
    fn plans_where(&mut self, clause: &str, params: &[Value]) -> Result<Vec<Plan>> {
        Ok(self.plan_rows(clause, params)?.into_iter().flat_map(|row| row.plan).collect())
    }

    pub fn plan(&mut self, id: &PlanId) -> Result<Option<Plan>> {
        Ok(self.select(&format!("{TABLES} WHERE p.plan_id = $1"), params![id])?.pop())
    }

    pub fn last_success_at(&mut self, id: &PlanId) -> Result<Option<Timestamp>> {
        self.value("SELECT last_success_at FROM plans WHERE plan_id = $1", params![id])
    }

    /// `None` also if its record cannot be read.
    pub fn readable_plan(&mut self, id: &PlanId) -> Result<Option<Plan>> {
        Ok(self.plans_where("p.plan_id = $1", params![id])?.pop())
    }

    /// Whether there is such a plan, and its record cannot be read.
    pub fn is_plan_damaged(&mut self, id: &PlanId) -> Result<bool> {
        Ok(self.plan_rows("p.plan_id = $1", params![id])?.iter().any(|row| row.plan.is_err()))
    }

    /// Reads every plan, and returns those that cannot be read.
    pub fn damaged_plans(&mut self) -> Result<Vec<PlanId>> {
        let (mut damaged, mut after) = (Vec::new(), PlanId::from(String::new()));
        loop {
            let page =
                self.plan_rows("p.plan_id > $1 ORDER BY p.plan_id LIMIT 500", params![after])?;
            let Some(last) = page.last() else { return Ok(damaged) };
            after = last.id.clone();
            damaged.extend(page.into_iter().filter(|row| row.plan.is_err()).map(|row| row.id));
        }
    }

    /// Up to `limit` plans whose slot has come, the longest due first. It locks them.
    pub fn due_plans(&mut self, limit: usize, now: Timestamp) -> Result<Vec<PlanRow>> {
        let lock = self.skipping_locked("p");
        let clause = format!("p.due_at <= $1 ORDER BY p.due_at, p.plan_id LIMIT $2{lock}");
        let due = self.plan_rows(&clause, params![now, limit])?;
        if let Some(locks) = &mut self.locks {
            locks.plans.extend(due.iter().map(|row| row.id.clone()));
        }
        Ok(due)
    }

    /// The plans of this name that have not ended, or else the newest that has.
    pub fn plans_named(&mut self, name: &str, limit: usize) -> Result<Vec<Plan>> {
        let name = name.to_lowercase();
        let live = "p.name_key = $1 AND p.state <> 'ended' LIMIT $2";
        match self.plans_where(live, params![name, limit])? {
            none if none.is_empty() => self
                .plans_where("p.name_key = $1 ORDER BY p.created_at DESC LIMIT 1", params![name]),
            live => Ok(live),
        }
    }

    /// Another plan of the same name that has not ended.
    pub fn namesake_of(&mut self, plan: &Plan) -> Result<Option<PlanId>> {
        let sql = "SELECT plan_id FROM plans WHERE name_key = $1 AND state <> 'ended' AND plan_id <> $2 LIMIT 1";
        self.value(sql, params![plan.spec.name.to_lowercase(), plan.id])
    }

    /// The plans that have not ended, in the order of their ids, from just above `after`.
    pub fn live_plan_ids(
        &mut self,
        project: Option<&str>,
        after: &str,
        limit: usize,
    ) -> Result<Vec<PlanId>> {
        let sql = "SELECT plan_id FROM plans WHERE plan_id > $1 AND state <> 'ended'
                     AND project = COALESCE($2, project) ORDER BY plan_id LIMIT $3";
        self.all(sql, params![after, project, limit])
    }

    pub fn plans_with_prefix(&mut self, prefix: &str, limit: usize) -> Result<Vec<Plan>> {
        let clause = "p.plan_id >= $1 AND p.plan_id < $2 LIMIT $3";
        self.plans_where(clause, params![prefix, past_prefix(prefix), limit])
    }

    pub fn plans_of_thread(&mut self, thread: &ThreadId) -> Result<Vec<Plan>> {
        self.plans_where("p.thread_id = $1 ORDER BY p.plan_id", params![thread])
    }

    /// The plans that run after this one.
    pub fn dependents(&mut self, upstream: &PlanId) -> Result<Vec<Plan>> {
        self.plans_where("p.leader_id = $1 ORDER BY p.created_at, p.plan_id", params![upstream])
    }

    pub(crate) fn dependents_of_each<'a>(
        &mut self,
        upstreams: impl Iterator<Item = &'a PlanId>,
    ) -> Result<ByPlan<PlanRow>> {
        let rows = rows_where("p.leader_id IN PLANS ORDER BY p.created_at, p.plan_id");
        self.by_plan(&format!("SELECT p.leader_id, {rows}"), &[], upstreams)
    }

    pub fn plans_ahead_of_clock(&mut self, limit: usize) -> Result<Vec<Plan>> {
        self.plans_where("p.stranded = 1 ORDER BY p.due_at LIMIT $1", params![limit])
    }

    pub fn list_plans(&mut self, filter: &PlanFilter, limit: usize) -> Result<Vec<PlanRow>> {
        let mut params = vec![limit.to_column()];
        let mut bind = |value: &dyn ToColumn| {
            params.push(value.to_column());
            format!("${}", params.len())
        };
        let mut clauses = vec!["1 = 1".to_owned()];
        if let Some(project) = &filter.project {
            let (project, thread) = (bind(project), bind(&filter.or_thread));
            clauses.push(format!(
                "(p.project = {project} OR p.source_thread_id = {thread} OR p.thread_id = {thread})"
            ));
        }
        if let Some(name) = &filter.name {
            clauses.push(format!("p.name_key LIKE {} ESCAPE '!'", bind(&containing(name))));
        }
        clauses.extend(filter.state.map(|state| format!("p.state = {}", bind(&state))));
        clauses.extend(filter.enabled.map(|enabled| format!("p.enabled = {}", bind(&enabled))));
        clauses.extend(filter.target_kind.map(|kind| format!("p.target_kind = {}", bind(&kind))));
        if let Some(ended) = filter.ended {
            clauses.push(format!("p.state {} 'ended'", if ended { "=" } else { "<>" }));
        }
        if let Some(prefix) = &filter.thread_prefix {
            let (from, to) = (bind(prefix), bind(&past_prefix(prefix)));
            clauses.push(format!("p.thread_id >= {from} AND p.thread_id < {to}"));
        }
        if let Some((key, id)) = &filter.after {
            clauses.push(format!("(p.due_at, p.plan_id) > ({}, {})", bind(key), bind(id)));
        }
        if let Some((id, name)) = &filter.after_name {
            clauses.push(format!("(p.name_key, p.plan_id) > ({}, {})", bind(name), bind(id)));
        }
        let key = if filter.after_name.is_some() { "p.name_key" } else { "p.due_at" };
        let clause = format!("{} ORDER BY {key}, p.plan_id LIMIT $1", clauses.join(" AND "));
        self.plan_rows(&clause, &params)
    }

    /// Another live plan that does the same work at the same times.
    pub fn duplicate_of(&mut self, spec: &PlanSpec) -> Result<Option<PlanId>> {
        let sql = "SELECT plan_id FROM plans WHERE twin_key = $1 AND state <> 'ended' LIMIT 1";
        self.value(sql, params![spec.duplicate_key()])
    }

    /// How many plans that descend from `root` have not ended.
    pub fn live_descendants(&mut self, root: &PlanId) -> Result<u64> {
        let sql = "SELECT COUNT(*) FROM plans WHERE root_id = $1 AND state <> 'ended'";
        self.count(sql, params![root])
    }

    pub fn count_ahead_of_clock(&mut self) -> Result<u64> {
        self.count("SELECT COUNT(*) FROM plans WHERE stranded = 1", &[])
    }

    /// When the next plan or timer is due.
    pub fn next_firing(&mut self) -> Result<Option<Timestamp>> {
        self.load(|tx| Ok(tx.next_slot()?.into_iter().chain(tx.next_timer()?).min()))
    }

    /// Has the loop that fires woken at this time.
    pub fn wake_firing(&mut self, at: Option<Timestamp>) {
        self.wakeups.slots.add(at);
    }

    pub fn next_slot(&mut self) -> Result<Option<Timestamp>> {
        self.value("SELECT MIN(due_at) FROM plans WHERE due_at < $1", params![i64::MAX])
    }

    /// Stores a new plan, or a plan's next revision. `node` is the only one that has its project.
    pub fn put_plan(&mut self, plan: &Plan, author: &str, node: Option<&str>) -> Result<()> {
        let Plan { id: plan_id, spec, revision, created_at, updated_at, last_success_at, .. } =
            plan;
        self.insert(
            "plan_revisions",
            values! { plan_id, revision, at = updated_at, author, spec },
        )?;
        let old = if plan.revision > 1 { self.stored_state(&plan.id)? } else { None };
        self.tally_plan(old, Some(plan.state()))?;
        if old.is_some() {
            self.submit("DELETE FROM plans WHERE plan_id = $1", params![plan.id])?;
        } else if plan.revision > 1 {
            self.submit("DELETE FROM deleted_plans WHERE plan_id = $1", params![plan.id])?;
            self.tally_for_maker(&plan.id, 1)?;
        } else {
            self.tally_made(author)?;
        }
        self.wakeups.slots.add(plan.next_due_at());
        self.wake_watcher(plan);
        let values = values! {
            plan_id, revision, name_key = spec.name.to_lowercase(), project = spec.project,
            enabled = spec.enabled, target_kind = spec.target().kind(), thread_id = spec.target().thread(),
            root_id = spec.ancestors.first(), twin_key = spec.duplicate_key(), leader_id = upstream::of(spec),
            last_success_at, source_thread_id = plan.source_thread, created_at, updated_at, node
        };
        self.insert("plans", values.into_iter().chain(state_of(plan)).collect())
    }

    /// Stores what changes without a new revision, in a plan whose state was `stored`.
    pub(crate) fn put_plan_state(&mut self, plan: &Plan, stored: PlanState) -> Result<()> {
        self.tally_plan(Some(stored), Some(plan.state()))?;
        self.wakeups.slots.add(plan.next_due_at());
        if stored != plan.state() {
            self.wake_watcher(plan);
        }
        self.update("plans", values! { plan_id = plan.id }, state_of(plan))
    }

    pub(crate) fn suspend_unreadable(&mut self, id: &PlanId) -> Result<()> {
        let old = self.stored_state(id)?;
        self.tally_plan(old, old.and(Some(PlanState::Suspended)))?;
        let sql = "UPDATE plans SET state = $2, suspended = $3, due_at = $4 WHERE plan_id = $1";
        self.submit(sql, params![id, PlanState::Suspended, Suspension::Broken, i64::MAX])
    }

    pub(crate) fn drop_plan(&mut self, id: &PlanId, now: Timestamp) -> Result<()> {
        if let Some(old) = self.stored_state(id)? {
            self.tally_plan(Some(old), None)?;
            self.tally_for_maker(id, -1)?;
            self.submit("DELETE FROM deleted_plans WHERE plan_id = $1", params![id])?;
            let sql = "INSERT INTO deleted_plans SELECT plan_id, name_key, $2 FROM plans WHERE plan_id = $1";
            self.submit(sql, params![id, now])?;
        }
        self.drop_watch(id)?;
        self.drop_mail_watch(id)?;
        let tables =
            ["plans", "plan_memory", "alerts", "hooks", "timers", "declarations", "workspaces"];
        tables.iter().try_for_each(|table| {
            self.submit(&format!("DELETE FROM {table} WHERE plan_id = $1"), params![id])
        })
    }

    /// The definition that a run or a thread refers to.
    pub fn revision(&mut self, id: &PlanId, revision: u64) -> Result<PlanSpec> {
        let sql = "SELECT spec FROM plan_revisions WHERE plan_id = $1 AND revision = $2";
        self.first(sql, params![id, revision])?.ok_or_else(|| {
            Error::new(Code::InternalError, "a plan's stored definition is gone; restore a backup")
        })
    }

    /// The definition that a run began with.
    pub fn spec_of_run(&mut self, run: &RunRecord) -> Result<PlanSpec> {
        self.revision(&run.plan_id, run.plan_revision)
    }

    /// A plan's last definition, even if it has been deleted.
    pub fn last_revision(&mut self, id: &PlanId) -> Result<Option<PlanSpec>> {
        let sql =
            "SELECT spec FROM plan_revisions WHERE plan_id = $1 ORDER BY revision DESC LIMIT 1";
        self.first(sql, params![id])
    }

    pub fn memory(&mut self, id: &PlanId) -> Result<Memory> {
        Ok(self.first(MEMORY, params![id])?.unwrap_or_default())
    }

    /// The plan must be locked. A memory that cannot be read fails only the change that needs it.
    pub(crate) fn read_memory_ahead(&mut self, id: &PlanId) -> Result<()> {
        match self.first(MEMORY, params![id])?.unwrap_or(Ok(Memory::default())) {
            Ok(memory) => self.memories.insert(id.clone(), memory),
            Err::<_, Error>(_) => self.memories.remove(id),
        };
        Ok(())
    }

    /// A deleted plan remembers nothing.
    pub(crate) fn put_memory(&mut self, id: &PlanId, memory: &Memory) -> Result<()> {
        self.memories.remove(id);
        self.submit(
            "INSERT INTO plan_memory (plan_id, memory) SELECT plan_id, $2 FROM plans WHERE plan_id = $1
             ON CONFLICT (plan_id) DO UPDATE SET memory = excluded.memory",
            params![id, memory],
        )
    }
}
