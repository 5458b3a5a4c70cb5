//! Ends a run whose records cannot be read or written, so that it blocks nothing.

use jiff::Timestamp;
use rota_core::error::{Code, Result};
use rota_core::id::{PlanId, RunId};
use rota_core::money::Usd;
use rota_core::notice::{InboxItem, Notice, NoticeKind};
use rota_core::run::{Reason, RunOutcome, Status};

use crate::meter::Metered;
use crate::writer::bug;
use crate::{Reservation, Tx, params};

impl Tx<'_> {
    /// The run fails as any other does if enough of it can be read, and otherwise by its id alone.
    pub fn fail_damaged_run(&mut self, id: &RunId, error: &str, now: Timestamp) -> Result<()> {
        tracing::error!(run_id = %id, error, "a run cannot go on, so it has failed");
        let error = format!("rota could not go on with it: {error}");
        match self.attempt(|tx| tx.fail_whole(id, &error, now))? {
            Err(fault) if fault.code != Code::Unavailable => self.fail_by_id(id, &error, now),
            outcome => outcome,
        }
    }

    fn fail_whole(&mut self, id: &RunId, error: &str, now: Timestamp) -> Result<()> {
        let row = self.run(id)?.ok_or_else(bug)?;
        if row.run.status.is_finished() {
            return Ok(());
        }
        let spec = self.revision(&row.run.plan_id, row.run.plan_revision)?;
        self.finish(row, &spec, RunOutcome::failed(Reason::Interrupted, error), now).map(drop)
    }

    fn fail_by_id(&mut self, id: &RunId, error: &str, now: Timestamp) -> Result<()> {
        let sql =
            "SELECT plan_id, plan_name, hold FROM runs WHERE run_id = $1 AND finished_at IS NULL";
        let found = self.first(sql, params![id], |row| {
            let (plan, name) = (row.take::<PlanId>()?, row.take::<String>()?);
            // A hold that cannot be read lapses with its day.
            Ok((plan, name, row.take_optional_json::<Reservation>().ok().flatten()))
        })?;
        let Some((plan_id, plan_name, reservation)) = found else { return Ok(()) };
        self.wakeups.run_changed = true;
        self.submit(
            "UPDATE runs SET status = $2, reason = $3, error = $4, finished_at = $5, wake_at = NULL,
               hold = NULL, wait = NULL, cancel = NULL WHERE run_id = $1",
            params![id, Status::Failed, Reason::Interrupted, error, now],
        )?;
        self.meter(Metered::Ended(Status::Failed));
        if let Some(reservation) = reservation {
            let held = reservation.usd.unwrap_or_default();
            self.post(&reservation, held, Usd::ZERO - held)?;
            self.add_spending((&plan_id, &reservation), <_>::default(), (reservation.usd, held))?;
        }
        self.submit(
            "UPDATE threads SET active_run_id = NULL WHERE active_run_id = $1",
            params![id],
        )?;
        self.wakeups.runs.add(Some(now));
        let sql = "UPDATE runs SET wake_at = ready_at
                   WHERE finished_at IS NULL AND status = 'queued' AND wake_at IS NULL";
        self.submit(sql, &[])?;

        let text = format!("\"{plan_name}\" failed. {error}\nSee `rota log {}`.", id.short());
        let plan = self.plan(&plan_id).ok().flatten();
        let Ok(Some(row)) = self.run(id) else {
            let (kind, run_id) = (NoticeKind::RunFinished, Some(id.clone()));
            let status = Some(Status::Failed);
            return self.put_notice(InboxItem {
                id: 0,
                kind,
                at: now,
                plan_id,
                plan_name,
                run_id,
                status,
                text,
                plain: None,
                read: false,
            });
        };
        // The plan's present definition may be whole where the run's own is not.
        let channels = plan.map(|plan| plan.spec.deliver).unwrap_or_default();
        self.trigger_dependents(&row, (None, Some(error)), now)?;
        self.add_run_notice(Notice { kind: NoticeKind::RunFinished, text, channels }, row, now)
    }
}
