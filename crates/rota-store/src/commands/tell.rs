//! Puts a notice in the inbox, and in the outbox for each of its channels.

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::id::PlanId;
use rota_core::notice::{InboxItem, Notice};
use rota_core::run::RunDetail;
use serde_json::json;

use crate::{RunRow, Tx};

impl Tx<'_> {
    pub(crate) fn tell_of_run(
        &mut self,
        notice: Notice,
        row: RunRow,
        now: Timestamp,
    ) -> Result<()> {
        let seq = row.seq;
        let run = self.detail(row)?;
        self.tell(notice, (&run.run.plan_id, &run.run.plan_name), Some((seq, &run)), now)
    }

    pub(super) fn tell_of_plan(
        &mut self,
        notice: Notice,
        plan: (&PlanId, &str),
        now: Timestamp,
    ) -> Result<()> {
        self.tell(notice, plan, None, now)
    }

    /// The body is fixed here, so that every attempt sends the same bytes under the same id.
    pub(super) fn tell(
        &mut self,
        Notice { kind, text, channels }: Notice,
        (plan_id, name): (&PlanId, &str),
        run: Option<(u64, &RunDetail)>,
        now: Timestamp,
    ) -> Result<()> {
        let (run_seq, run) = run.unzip();
        if !channels.is_empty() {
            let plan = json!({"plan_id": plan_id, "name": name});
            let body = json!({"type": kind, "text": text, "plan": plan, "run": run}).to_string();
            for channel in &channels {
                self.put_delivery(run_seq, (channel, kind), &body, now)?;
            }
        }
        self.put_notice(InboxItem {
            id: 0,
            kind,
            at: now,
            plan_id: plan_id.clone(),
            plan_name: name.to_owned(),
            run_id: run.map(|run| run.run.run_id.clone()),
            status: run.map(|run| run.run.status),
            text,
            read: false,
        })
    }
}
