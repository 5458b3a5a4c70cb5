//! Puts a run to wait, and decides when one that waits for a service or for money goes on.
//!
//! Such a run is looked at in the store, without a worker, and its journal does not grow meanwhile.

use std::time::Duration;

use jiff::Timestamp;
use rota_core::budget::Headroom;
use rota_core::error::Result;
use rota_core::firing::later;
use rota_core::gate::{LONGEST_GAP, Service};
use rota_core::journal::Event;
use rota_core::notice::Notice;
use rota_core::plan::PlanSpec;
use rota_core::ports::ModelFaultKind;
use rota_core::run::{Reason, Wait, WaitCause};
use rota_core::settings::Settings;

use crate::{RunRow, Tx, params};

/// How often a run looks whether reservations have been released. A release also wakes some.
const RESERVATION_CHECK: Duration = Duration::from_secs(10);

/// How often an event looks whether a spent budget has room again.
const BUDGET_CHECK: Duration = Duration::from_secs(60);

/// What becomes of a waiting run whose time to be looked at has come.
pub(super) enum Resumption {
    /// With the service whose gate has let it through, if it waited for one.
    Now(Option<Service>),
    Later(Timestamp),
}

impl Tx<'_> {
    pub(super) fn wait(
        &mut self,
        mut row: RunRow,
        spec: &PlanSpec,
        wait: Wait,
        now: Timestamp,
    ) -> Result<()> {
        let notice = self.notice_of_wait(&row, spec, &wait, now)?;
        self.append(&mut row, Event::Waited { wait: wait.clone() }, now)?;
        let look = match &wait.cause {
            WaitCause::Outage { services, error, .. } => {
                // A model's fault reached its gate with its own event.
                for server in services.iter().filter(|service| service.is_a_server()) {
                    let fault = (ModelFaultKind::Unreachable, None);
                    self.with_gate(server, now, |gate| {
                        gate.note_fault((server, &row.run.run_id), fault, error, now)
                    })?;
                }
                self.next_look((&row, spec), services, now)?
            }
            WaitCause::Budget { .. } => later(now, RESERVATION_CHECK),
            _ => wait.until,
        };
        let (status, reason) = wait.cause.status();
        (row.run.status, row.run.reason) = (status, Some(reason));
        (row.wake_at, row.wait) = (Some(look.min(wait.until)), Some(wait));
        self.put_run(&mut row)?;
        notice.map_or(Ok(()), |notice| self.add_run_notice(notice, row, now))
    }

    fn notice_of_wait(
        &mut self,
        row: &RunRow,
        spec: &PlanSpec,
        wait: &Wait,
        now: Timestamp,
    ) -> Result<Option<Notice>> {
        let notice = Notice::of_wait(spec, &row.run.run_id, wait);
        let Some(notice) = notice.filter(|_| !row.run.rehearsal) else { return Ok(None) };
        // These are tried many times, and one word about each is enough.
        let is_repeat = matches!(
            wait.cause,
            WaitCause::Quota { .. } | WaitCause::Auth { .. } | WaitCause::ConversationOpen { .. }
        ) && self.count(
            "SELECT COUNT(*) FROM events WHERE run_seq = $1 AND event LIKE $2",
            params![row.seq, format!(r#"{{"type":"waited","kind":"{}"%"#, wait.cause.status().1)],
        )? > 0;
        match (&wait.cause, served_by(row)) {
            _ if is_repeat => Ok(None),
            (WaitCause::Quota { .. }, Some(model)) => {
                self.with_gate(&model, now, |gate| gate.untold(notice, spec))
            }
            _ => Ok(Some(notice)),
        }
    }

    pub(super) fn resumption(
        &mut self,
        row: &RunRow,
        spec: &PlanSpec,
        settings: &Settings,
        now: Timestamp,
    ) -> Result<Resumption> {
        let Some(wait) = row.wait.as_ref().filter(|wait| now < wait.until) else {
            return Ok(Resumption::Now(None));
        };
        let look = match &wait.cause {
            WaitCause::Outage { services, .. } => {
                let caller = (&row.run.run_id, spec.policy.retries.is_none());
                for service in services {
                    if self.with_gate(service, now, |it| it.enter(service, caller, now))?.is_ok() {
                        return Ok(Resumption::Now(Some(service.clone())));
                    }
                }
                self.next_look((row, spec), services, now)?
            }
            WaitCause::Budget { needs_usd, .. } => {
                match self.room_to_wait_for(row, spec, *needs_usd, settings, now)? {
                    Some(Headroom::Reserved) => later(now, RESERVATION_CHECK),
                    Some(_) => later(now, BUDGET_CHECK),
                    None => return Ok(Resumption::Now(None)),
                }
            }
            _ => return Ok(Resumption::Now(None)),
        };
        Ok(Resumption::Later(look.min(wait.until)))
    }

    /// When a run that waits for `services` is next looked at. Its plan hears of a long outage.
    fn next_look(
        &mut self,
        (row, spec): (&RunRow, &PlanSpec),
        services: &[Service],
        now: Timestamp,
    ) -> Result<Timestamp> {
        let mut soonest = later(now, LONGEST_GAP);
        for service in services {
            let (look, notice) = self.with_gate(service, now, |gate| {
                let notice = (!row.run.rehearsal).then(|| gate.outage_notice(service, spec, now));
                (gate.next_look(service, now), notice.flatten())
            })?;
            soonest = soonest.min(look);
            if let Some(notice) = notice {
                self.add_plan_notice(notice, (&row.run.plan_id, &spec.name), now)?;
            }
        }
        // The run that has had the fewest tries makes the next probe, so that one request which
        // always fails cannot keep the gate closed.
        Ok(later(soonest, Duration::from_micros(row.epoch.into())))
    }

    /// Has up to `most` of the runs that wait for this reason looked at now.
    pub(crate) fn wake_held(&mut self, reason: Reason, most: usize, now: Timestamp) -> Result<()> {
        self.wakeups.runs.add(Some(now));
        // The first two conditions are spelled as in `runs_held`, or the index is not used.
        self.submit(
            "UPDATE runs SET wake_at = $2 WHERE seq IN (SELECT seq FROM runs
               WHERE status = 'waiting' AND reason IN ('outage', 'budget') AND reason = $1
                 AND wake_at > $2 ORDER BY wake_at, seq LIMIT $3)",
            params![reason, now, most],
        )
    }
}

/// The model of a run's last call.
pub(super) fn served_by(row: &RunRow) -> Option<Service> {
    let by = &row.run.served_by;
    Some(Service { name: by.provider.clone()?, model: Some(by.model.clone()?) })
}
