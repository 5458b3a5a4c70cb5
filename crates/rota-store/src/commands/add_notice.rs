//! Puts a notice in the inbox, and in the outbox for each of its channels.

use std::ops::Range;

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::id::PlanId;
use rota_core::notice::{InboxItem, Notice, NoticeKind};
use rota_core::run::RunDetail;
use serde::Serialize;

use crate::writer::bug;
use crate::{RunRow, Tx};

/// What a webhook receives, and every other channel reads as a `NoticeBody`.
#[derive(Serialize)]
struct Body<'a> {
    #[serde(rename = "type")]
    kind: NoticeKind,
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    plain: Option<&'a Range<usize>>,
    plan: Named<'a>,
    run: Option<&'a RunDetail>,
}

#[derive(Serialize)]
struct Named<'a> {
    plan_id: &'a PlanId,
    name: &'a str,
}

impl Tx<'_> {
    pub(crate) fn add_run_notice(
        &mut self,
        notice: Notice,
        row: RunRow,
        now: Timestamp,
    ) -> Result<()> {
        let seq = row.seq;
        let run = self.detail(row)?;
        self.add_notice(notice, (&run.run.plan_id, &run.run.plan_name), Some((seq, &run)), now)
    }

    pub(super) fn add_plan_notice(
        &mut self,
        notice: Notice,
        plan: (&PlanId, &str),
        now: Timestamp,
    ) -> Result<()> {
        self.add_notice(notice, plan, None, now)
    }

    pub(super) fn add_notice(
        &mut self,
        notice: Notice,
        plan: (&PlanId, &str),
        run: Option<(u64, &RunDetail)>,
        now: Timestamp,
    ) -> Result<()> {
        self.tell_with_plain_part((notice, None), plan, run, now)
    }

    /// The body is fixed here, so that every attempt sends the same bytes under the same id.
    pub(super) fn tell_with_plain_part(
        &mut self,
        (Notice { kind, text, channels }, plain): (Notice, Option<Range<usize>>),
        (plan_id, name): (&PlanId, &str),
        run: Option<(u64, &RunDetail)>,
        now: Timestamp,
    ) -> Result<()> {
        let (run_seq, run) = run.unzip();
        if !channels.is_empty() {
            let plan = Named { plan_id, name };
            let body = Body { kind, text: &text, plain: plain.as_ref(), plan, run };
            let body = serde_json::to_string(&body).map_err(|_| bug())?;
            let is_alert = kind.is_alert(run.map(|run| run.run.status));
            for channel in &channels {
                self.put_delivery(run_seq, (channel, kind, is_alert), &body, now)?;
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
            plain,
            read: false,
        })
    }
}
