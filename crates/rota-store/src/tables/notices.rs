use std::collections::BTreeSet;
use std::ops::Range;

use jiff::Timestamp;
use rota_core::base::text::head;
use rota_core::base::{PlanId, Result};
use rota_core::notice::notice_body::NoticeBody;
use rota_core::notice::{InboxItem, InboxPart, Notice};
use rota_core::run::RunDetail;

use crate::sql::{FromRow, Row, record, values};
use crate::tx::{bug, past_prefix};
use crate::{Tx, params};

/// The run keeps the whole of a longer text.
const MAX_TEXT_BYTES: usize = 16 << 10;

/// Spelled as in `notices_unread_failures`, or the index is not used.
const UNREAD_FAILURES: &str = "is_read = 0
    AND (status IN ('failed', 'uncertain') OR status = 'skipped'
      OR kind IN ('plan.overdue', 'plan.events_skipped'))";
const UNREAD_RESULTS: &str =
    "is_read = 0 AND (kind = 'run.finished' AND status = 'succeeded' OR kind = 'run.message')";

record! { InboxItem:
    id = "seq", kind, at, plan_id, plan_name, run_id, status, text, read = "is_read",
    plain = "plain_start, plain_end",
    files = "(SELECT results FROM runs WHERE runs.seq = run_seq AND kind = 'run.finished')"
}

impl FromRow for Option<Range<usize>> {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Option::zip(row.take()?, row.take()?).map(|(start, end)| start..end))
    }
}

impl Tx {
    /// Newest first, from just below the id `before`.
    pub fn inbox(
        &mut self,
        (unread, part): (bool, Option<InboxPart>),
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<InboxItem>> {
        let filter = match part {
            Some(InboxPart::Failures) => UNREAD_FAILURES,
            Some(InboxPart::Results) => UNREAD_RESULTS,
            None if unread => "is_read = 0",
            None => "1 = 1",
        };
        let from = format!("notices WHERE seq < $1 AND {filter} ORDER BY seq DESC LIMIT $2");
        self.select(&from, params![before.unwrap_or(u64::MAX), limit])
    }

    pub fn count_unread_failures(&mut self, most: usize) -> Result<u64> {
        let newest =
            format!("SELECT seq FROM notices WHERE {UNREAD_FAILURES} ORDER BY seq DESC LIMIT $1");
        self.count(&format!("SELECT COUNT(*) FROM ({newest}) AS newest"), params![most])
    }

    /// The ids of a run's unread notices. The sum keeps the look-up on `notices_of_run`.
    pub fn unread_of_run(&mut self, run_seq: u64, limit: usize) -> Result<Vec<u64>> {
        let sql = "SELECT seq FROM notices WHERE run_seq = $1 AND is_read + 0 = 0 LIMIT $2";
        self.all(sql, params![run_seq, limit])
    }

    /// The ids of the first unread notices from `from` through `through`.
    pub fn unread_between(&mut self, from: u64, through: u64, limit: usize) -> Result<Vec<u64>> {
        let sql = "SELECT seq FROM notices WHERE is_read = 0 AND seq >= $1 AND seq <= $2 ORDER BY seq LIMIT $3";
        self.all(sql, params![from, through, limit])
    }

    pub fn mark_read(&mut self, from: u64, through: u64) -> Result<()> {
        let sql = "UPDATE notices SET is_read = 1 WHERE is_read = 0 AND seq >= $1 AND seq <= $2";
        let marked = self.execute(sql, params![from, through])?;
        self.tally_unread(-marked.cast_signed())
    }

    /// Puts a notice in the inbox, and in the outbox for each of its channels. The body is fixed
    /// here, so that every attempt sends the same bytes under the same id.
    pub(crate) fn add_notice(
        &mut self,
        mut notice: Notice,
        plan: (&PlanId, &str),
        run: Option<(u64, &RunDetail)>,
        now: Timestamp,
    ) -> Result<()> {
        let (channels, (run_seq, run)) = (std::mem::take(&mut notice.channels), run.unzip());
        let (run_id, status) = run.map(|it| (it.run.run_id.clone(), it.run.status)).unzip();
        let item = InboxItem { run_id, status, ..InboxItem::new(notice, plan, now) };
        if !channels.is_empty() {
            let body = serde_json::to_string(&NoticeBody::new(&item, run)).map_err(|_| bug())?;
            let is_alert = item.kind.is_alert(status);
            for channel in &channels {
                self.put_delivery(run_seq, (channel, item.kind, is_alert), &body, now)?;
            }
        }
        self.put_notice(item, run_seq)
    }

    /// The keys that begin with `subject`, of the notices that were sent after `since`.
    pub fn sent_notices(&mut self, subject: &str, since: Timestamp) -> Result<BTreeSet<String>> {
        let sql = "SELECT notice_key FROM sent_notices WHERE notice_key >= $1 AND notice_key < $2 AND at > $3";
        self.all(sql, params![subject, past_prefix(subject), since]).map(BTreeSet::from_iter)
    }

    /// Forgets up to `limit` of those that were sent before `horizon`, and returns how many.
    pub fn prune_sent_notices(&mut self, horizon: Timestamp, limit: u64) -> Result<u64> {
        let sql = "DELETE FROM sent_notices
                   WHERE notice_key IN (SELECT notice_key FROM sent_notices WHERE at < $1 LIMIT $2)";
        self.execute(sql, params![horizon, limit])
    }

    /// Gives the item the next id, whatever its own.
    pub(crate) fn put_notice(&mut self, mut item: InboxItem, run_seq: Option<u64>) -> Result<()> {
        if item.text.len() > MAX_TEXT_BYTES {
            let kept = head(&item.text, MAX_TEXT_BYTES).len();
            item.plain =
                item.plain.map(|it| it.start..it.end.min(kept)).filter(|it| !it.is_empty());
            let rest =
                item.run_id.as_ref().map(|id| format!("`rota log {}` has it all", id.short()));
            item.text =
                format!("{}\n[… {}]", head(&item.text, MAX_TEXT_BYTES), rest.unwrap_or_default());
        }
        let InboxItem { kind, at, plan_id, plan_name, run_id, status, read, text, plain, .. } =
            item;
        self.tally_unread((!read).into())?;
        let (plain_start, plain_end) = plain.map(|it| (it.start, it.end)).unzip();
        let values = values! {
            kind, at, plan_id, plan_name, run_id, status, is_read = read, text,
            plain_start, plain_end, run_seq
        };
        self.append("notices", values)
    }
}
