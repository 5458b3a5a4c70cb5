//! What follows an attempt at a delivery.

use jiff::Timestamp;

use super::{Change, Changes, DeliveryUpdate};
use crate::base::later;
use crate::notice::notice_body::NoticeBody;
use crate::notice::{InboxItem, Notice, redelivery_delay, undelivered};
use crate::ports::{SendFault, Sent};
use crate::run::NoticeKind;

/// One attempt at a delivery.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub seq: u64,
    pub id: String,
    pub channel: String,
    pub created_at: Timestamp,
    /// This one included.
    pub attempts: u32,
    pub part: u32,
    pub body: String,
}

pub fn delivery_sent(
    attempt: &Attempt,
    Sent { url, has_more, .. }: Sent,
    now: Timestamp,
) -> Changes {
    let update = match has_more {
        // The next part keeps the notice's place at the head of its channel's queue.
        true => {
            DeliveryUpdate::NextPart { sent: attempt.part, at: attempt.created_at.min(now), url }
        }
        false => DeliveryUpdate::Sent { attempts: attempt.attempts, url },
    };
    Changes { writes: vec![Change::Delivery { seq: attempt.seq, update }], ..Changes::at(now) }
}

/// `body` is `None` if the delivery was sent or given a new day meanwhile, and so stays as it is.
pub fn delivery_failed(
    attempt: &Attempt,
    fault: SendFault,
    body: Option<String>,
    now: Timestamp,
) -> Changes {
    let mut changes = Changes::at(now);
    let Some(body) = body else { return changes };
    let age = now.duration_since(attempt.created_at.min(now)).unsigned_abs();
    let delay = redelivery_delay(attempt.attempts, age, fault.retry_after);
    let next_at = delay.filter(|_| fault.passes).map(|delay| later(now, delay));
    // This goes to the inbox alone, so that a failed alert causes no further alert.
    if let (None, Ok(NoticeBody { plan: Some(plan), run, .. })) = (next_at, NoticeBody::read(&body))
    {
        let run_id = run.map(|run| run.run_id);
        let text = undelivered(&plan.name, run_id.as_ref(), &attempt.channel, &fault.message);
        let notice = Notice::new(NoticeKind::DeliveryFailed, text, Vec::new());
        let item = InboxItem::new(notice, (&plan.plan_id, &plan.name), now);
        changes.write(Change::Inbox(InboxItem { run_id, ..item }));
    }
    let update =
        DeliveryUpdate::Failed { attempts: attempt.attempts, error: fault.message, next_at };
    changes.write(Change::Delivery { seq: attempt.seq, update });
    changes
}
