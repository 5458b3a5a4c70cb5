//! What becomes of a message that could not be delivered.

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::notice::{InboxItem, NoticeKind, StuckChannel, undelivered};
use rota_core::notice_body::NoticeBody;

use crate::{Attempt, RunRow, Tx, params};

impl Tx<'_> {
    /// Tells the inbox alone, so that a failed alert causes no further alert.
    pub(crate) fn note_undelivered(
        &mut self,
        attempt: &Attempt,
        why: &str,
        now: Timestamp,
    ) -> Result<()> {
        let sql = "SELECT body FROM deliveries WHERE seq = $1";
        let body: String = self.value(sql, params![attempt.seq])?.unwrap_or_default();
        let Ok(NoticeBody { plan: Some(plan), run, .. }) = NoticeBody::read(&body) else {
            return Ok(());
        };
        let run_id = run.map(|run| run.run_id);
        self.put_notice(InboxItem {
            id: 0,
            kind: NoticeKind::DeliveryFailed,
            at: now,
            text: undelivered(&plan.name, run_id.as_ref(), &attempt.channel, why),
            plan_id: plan.plan_id,
            plan_name: plan.name,
            run_id,
            status: None,
            plain: None,
            read: false,
        })
    }

    /// Makes what is not sent yet due now, under the same id and with a new day to get through:
    /// that of one run, or all. Returns how many messages those are.
    pub fn redeliver(&mut self, run_seq: Option<u64>, now: Timestamp) -> Result<u64> {
        const AGAIN: &str =
            "UPDATE deliveries SET status = 'pending', attempts = 0, created_at = $1,
            next_at = $1 WHERE status <> 'sent'";
        self.wakeups.deliveries.add(Some(now));
        self.wakeups.run_changed = true;
        match run_seq {
            Some(seq) => self.execute(&format!("{AGAIN} AND run_seq = $2"), params![now, seq]),
            None => self.execute(AGAIN, params![now]),
        }
    }

    pub fn runs_with_unsent_deliveries(&mut self) -> Result<Vec<RunRow>> {
        let clause = "seq IN (SELECT run_seq FROM deliveries WHERE status = 'failed' UNION ALL
                              SELECT run_seq FROM deliveries WHERE next_at IS NOT NULL)";
        self.runs_where(clause, &[])
    }

    /// The channels with messages that have failed, for now or for good.
    pub fn stuck_channels(&mut self) -> Result<Vec<StuckChannel>> {
        self.all(
            "SELECT stuck.channel, stuck.messages, newest.error FROM (
               SELECT channel, COUNT(*) AS messages, MAX(seq) AS seq FROM (
                 SELECT channel, seq FROM deliveries WHERE status = 'failed' UNION ALL
                 SELECT channel, seq FROM deliveries WHERE next_at IS NOT NULL AND error IS NOT NULL
               ) unsent GROUP BY channel
             ) stuck JOIN deliveries newest ON newest.seq = stuck.seq ORDER BY stuck.channel",
            &[],
            |row| {
                Ok(StuckChannel { channel: row.take()?, messages: row.take()?, error: row.take()? })
            },
        )
    }
}
