//! Waiting for a run. This only reads, so it carries on while the daemon is down.

use std::time::Duration;

use rota_api::ops::{EventsReply, ListRuns, ListThreads, RunEvents, ViewPlan};
use rota_api::{Code, Error, Result};
use rota_core::base::{PlanId, RunId};
use rota_core::run::{Disposition, Reason, Run, RunDetail, Status};
use serde_json::json;
use tokio::time::sleep;

use super::show::journal::Progress;
use super::show::run;
use super::{Paging, Report, Session, console};

/// How often the store is read while the daemon is down.
const RECHECK: Duration = Duration::from_millis(250);

/// Reads a run's journal in order.
pub struct JournalReader<'a> {
    session: &'a Session,
    next: RunEvents,
    follow: bool,
    done: bool,
}

impl<'a> JournalReader<'a> {
    /// With `follow` it reads until the run ends, and otherwise only what is stored.
    pub fn new(session: &'a Session, run: String, follow: bool) -> Self {
        Self { session, next: RunEvents { run, from: 0, wait: false }, follow, done: false }
    }

    pub fn is_done(&self) -> bool {
        self.done
    }

    pub async fn next(&mut self) -> Result<EventsReply> {
        if self.next.wait && self.session.client.is_down() {
            sleep(RECHECK).await;
            self.next.wait = self.session.client.daemon().await.is_some();
        }
        let reply = self.session.ask(self.next.clone()).await?;
        self.done = !reply.more && (!self.follow || reply.run.run.status.is_finished());
        // The full id, since a prefix could become ambiguous.
        let run = reply.run.run.run_id.to_string();
        self.next = RunEvents { run, from: reply.next, wait: !reply.more };
        Ok(reply)
    }
}

/// Shows a run's progress until it ends, and reports its result.
pub async fn result(session: &Session, run_id: &RunId) -> Result<Report> {
    let mut detail = watch(session, run_id).await?;
    // A steering run ends once its input is taken. The answer comes from the run that took it.
    if let Some(steered) = steered_run(session, &detail).await? {
        detail = watch(session, &steered).await?;
    }
    let report = Report::new(&json!({"run": detail}), detail.output.as_deref().unwrap_or_default());
    Ok(report.footer(run::ending(&detail)).failed_if(!is_success(&detail.run)))
}

/// A precheck that finds nothing to do has done its job.
pub fn is_success(run: &Run) -> bool {
    matches!(
        (run.status, run.reason),
        (Status::Succeeded, _) | (Status::Skipped, Some(Reason::Precheck))
    )
}

async fn watch(session: &Session, run_id: &RunId) -> Result<RunDetail> {
    let mut reader = JournalReader::new(session, run_id.to_string(), true);
    let mut progress = Progress::default();
    let mut waiting_for = None;
    loop {
        let EventsReply { events, run, .. } = reader.next().await?;
        if !session.json {
            events.iter().for_each(|entry| progress.show(&entry.event));
        }
        if reader.is_done() {
            return Ok(run);
        }
        if run.waiting_for != waiting_for {
            console::eprint(&run::waiting(&run, &session.times()));
            waiting_for = run.waiting_for;
        }
    }
}

async fn steered_run(session: &Session, detail: &RunDetail) -> Result<Option<RunId>> {
    let (Some(Disposition::Steered), Some(thread)) =
        (detail.run.disposition, &detail.run.thread_id)
    else {
        return Ok(None);
    };
    let query = Some(thread.to_string());
    let threads = session.ask(ListThreads { query, ..Default::default() }).await?.threads;
    Ok(threads.into_iter().find_map(|thread| thread.active_run_id))
}

/// Waits until a new plan has a run.
pub async fn first_run(session: &Session, plan: &PlanId) -> Result<RunId> {
    loop {
        let summary = session.ask(ViewPlan { plan: plan.to_string() }).await?.plan.summary;
        let all = Paging { limit: u32::MAX, cursor: None };
        let filter = ListRuns { plan: Some(plan.to_string()), ..Default::default() };
        let page = |cursor, limit| ListRuns { cursor, limit, ..filter.clone() };
        let runs = session.ask_pages(all, page, |it| (&mut it.runs, &it.next_cursor)).await?.runs;
        if let Some(oldest) = runs.last() {
            return Ok(oldest.run.run_id.clone());
        }
        let Some(due) = summary.next_due_at else {
            let message = format!("the plan is {}, so there is no run to wait for", summary.state);
            return Err(Error::new(Code::InvalidRequest, message));
        };
        let times = session.times();
        let left = Duration::try_from(times.now.duration_until(due)).unwrap_or_default();
        if left > RECHECK {
            let until = times.relative(due);
            session.status_line(&format!("First run {until}; Ctrl-C stops only the waiting"));
        }
        let soonest = if session.client.is_down() { RECHECK } else { Duration::from_millis(20) };
        sleep(left.clamp(soonest, Duration::from_secs(1))).await;
    }
}
