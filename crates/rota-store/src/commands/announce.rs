//! Says how a run ended, leaving out what its channels know already.

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::event::leader;
use rota_core::journal::Event;
use rota_core::notice::{Notice, NoticeKind};
use rota_core::plan::{PlanSpec, RunAs};
use rota_core::run::{Delivery, DeliveryStatus, RunDetail, Status};
use rota_core::{alert, plain};

use crate::{RunRow, Tx, params};

impl Tx<'_> {
    pub(super) fn announce(
        &mut self,
        row: &RunRow,
        spec: &PlanSpec,
        run: &mut RunDetail,
        now: Timestamp,
    ) -> Result<()> {
        let (mut outcome, mut recovery) = (Notice::of_outcome(spec, run), None);
        if row.is_plans_own() && !spec.deliver.is_empty() {
            if let Some(prefix) = alert::ended_by(&run.run) {
                let failures = self.forget_failures(row, &prefix)?;
                recovery = (failures > 0).then(|| alert::recovery(spec, failures));
            } else if let Some(notice) = outcome.as_mut().filter(|it| !it.channels.is_empty())
                && let Some(failure) = alert::failure_key(run)
                && self.count_failure(row, &failure)? > 1
            {
                notice.channels.clear();
            }
        }
        let mut plain = None;
        if let Some(notice) = &mut outcome {
            if alert::repeats_a_message(run, &self.messages_sent(row, run)?) {
                notice.channels.clear();
            }
            let leader = self.leader_passed_on(spec)?;
            plain = plain::part_of_outcome(&notice.text, spec, run, leader.as_ref());
        }
        for (notice, plain) in
            recovery.map(|it| (it, None)).into_iter().chain(outcome.map(|it| (it, plain)))
        {
            run.deliveries.extend(notice.channels.iter().map(|channel| Delivery {
                channel: channel.clone(),
                kind: notice.kind,
                status: DeliveryStatus::Pending,
                url: None,
                error: None,
            }));
            let plan = (&row.run.plan_id, spec.name.as_str());
            self.tell_with_plain_part((notice, plain), plan, Some((row.seq, run)), now)?;
        }
        Ok(())
    }

    /// What the run has sent to its channels with `rota__notify`.
    fn messages_sent(&mut self, row: &RunRow, run: &RunDetail) -> Result<Vec<String>> {
        if !run.deliveries.iter().any(|sent| sent.kind == NoticeKind::RunMessage) {
            return Ok(Vec::new());
        }
        let entries = self.events(row.seq, 0, usize::MAX)?.into_iter();
        let messages = entries.filter_map(|entry| match entry.event {
            Event::Notified { message } => Some(message),
            _ => None,
        });
        Ok(messages.collect())
    }

    /// The plan whose results a message plan passes on.
    fn leader_passed_on(&mut self, spec: &PlanSpec) -> Result<Option<PlanSpec>> {
        let passes_on = spec.run_as == RunAs::Notify && leader::awaits(spec, Status::Succeeded);
        let Some(id) = leader::of(spec).filter(|_| passes_on) else { return Ok(None) };
        Ok(self.plan(&id)?.map(|plan| plan.spec))
    }

    /// Returns how often the plan has failed in this way since it last succeeded.
    fn count_failure(&mut self, row: &RunRow, failure: &str) -> Result<u64> {
        let key = params![row.run.plan_id, failure];
        self.execute(
            "INSERT INTO alerts (plan_id, failure, runs) VALUES ($1, $2, 1)
             ON CONFLICT (plan_id, failure) DO UPDATE SET runs = alerts.runs + 1",
            key,
        )?;
        self.count("SELECT runs FROM alerts WHERE plan_id = $1 AND failure = $2", key)
    }

    /// Forgets the failures whose keys begin with `prefix`. Returns how many runs they were.
    fn forget_failures(&mut self, row: &RunRow, prefix: &str) -> Result<u64> {
        let these = params![row.run.plan_id, format!("{prefix}%")];
        let sql =
            "SELECT CAST(SUM(runs) AS BIGINT) FROM alerts WHERE plan_id = $1 AND failure LIKE $2";
        let failures = self.count(sql, these)?;
        if failures > 0 {
            self.execute("DELETE FROM alerts WHERE plan_id = $1 AND failure LIKE $2", these)?;
        }
        Ok(failures)
    }
}
