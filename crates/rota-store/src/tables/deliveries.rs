use std::collections::HashSet;

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::firing::later;
use rota_core::notice::{NoticeKind, redelivery_delay};
use rota_core::ports::{SendFault, Sent};
use rota_core::random;
use rota_core::run::{Delivery, DeliveryStatus};

use crate::meter::Metered;
use crate::{Tx, params};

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

#[derive(Debug, Default)]
pub struct DueDeliveries {
    pub attempts: Vec<Attempt>,
    /// When a channel that has room next has something due.
    pub next_at: Option<Timestamp>,
}

impl Tx<'_> {
    pub fn deliveries_of(&mut self, run_seq: u64) -> Result<Vec<Delivery>> {
        let sql = "SELECT channel, kind, status, url, error FROM deliveries WHERE run_seq = $1
                   ORDER BY seq";
        self.all(sql, params![run_seq], |row| {
            Ok(Delivery {
                channel: row.take()?,
                kind: row.take()?,
                status: row.take()?,
                url: row.take()?,
                error: row.take()?,
            })
        })
    }

    /// How many are pending, and how many have failed for good.
    pub fn delivery_counts(&mut self) -> Result<(u64, u64)> {
        Ok((
            self.count("SELECT COUNT(*) FROM deliveries WHERE next_at IS NOT NULL", &[])?,
            self.count("SELECT COUNT(*) FROM deliveries WHERE status = 'failed'", &[])?,
        ))
    }

    pub fn oldest_pending_delivery(&mut self) -> Result<Option<Timestamp>> {
        self.value("SELECT MIN(created_at) FROM deliveries WHERE next_at IS NOT NULL", &[])
    }

    pub(crate) fn put_delivery(
        &mut self,
        run_seq: Option<u64>,
        (channel, kind, is_alert): (&str, NoticeKind, bool),
        body: &str,
        now: Timestamp,
    ) -> Result<()> {
        self.wakeups.deliveries.add(Some(now));
        let (seq, id) = (self.next_seq("deliveries")?, format!("msg_{}", random::text::<24>()));
        self.submit(
            "INSERT INTO deliveries (seq, delivery_id, run_seq, channel, kind, created_at, status,
               attempts, next_at, body, is_alert)
             VALUES ($1, $2, $3, $4, $5, $6, 'pending', 0, $6, $7, $8)",
            params![seq, id, run_seq, channel, kind, now, body, is_alert],
        )
    }

    /// What is due, as much as each channel has `room` for, so that a dead one delays no other.
    /// Alerts come first. `taken` holds the `seq` of each delivery that is being attempted.
    pub fn due_deliveries(
        &mut self,
        room: impl Fn(&str) -> usize,
        taken: &HashSet<u64>,
        now: Timestamp,
    ) -> Result<DueDeliveries> {
        const NEXT_CHANNEL: &str =
            "SELECT MIN(channel) FROM deliveries WHERE next_at IS NOT NULL AND channel > $1";
        const ALERTS: &str = "SELECT seq, next_at FROM deliveries WHERE channel = $1
            AND next_at IS NOT NULL AND is_alert = 1 ORDER BY next_at, seq LIMIT $2";
        const ROUTINE: &str = "SELECT seq, next_at FROM deliveries WHERE channel = $1
            AND next_at IS NOT NULL AND is_alert = 0 ORDER BY next_at, seq LIMIT $2";
        let (mut due, mut channel) = (DueDeliveries::default(), String::new());
        while let Some(next) = self.value(NEXT_CHANNEL, params![channel])? {
            channel = next;
            // A channel with no room left is looked at again when one of its attempts ends.
            let mut room = room(&channel);
            for queue in [ALERTS, ROUTINE] {
                if room == 0 {
                    break;
                }
                let head = self.all(queue, params![channel, room + taken.len()], |row| {
                    Ok((row.take::<u64>()?, row.take::<Timestamp>()?))
                })?;
                for (seq, at) in head.into_iter().filter(|(seq, _)| !taken.contains(seq)).take(room)
                {
                    if at > now {
                        due.next_at = due.next_at.into_iter().chain([at]).min();
                        break;
                    }
                    due.attempts.extend(self.next_attempt(seq)?);
                    room -= 1;
                }
            }
        }
        Ok(due)
    }

    fn next_attempt(&mut self, seq: u64) -> Result<Option<Attempt>> {
        let sql =
            "SELECT delivery_id, channel, created_at, attempts + 1, part, body FROM deliveries
                   WHERE seq = $1";
        self.first(sql, params![seq], |row| {
            Ok(Attempt {
                seq,
                id: row.take()?,
                channel: row.take()?,
                created_at: row.take()?,
                attempts: row.take()?,
                part: row.take()?,
                body: row.take()?,
            })
        })
    }

    /// Records how an attempt went, and returns the delivery's status.
    pub fn settle_delivery(
        &mut self,
        attempt: &Attempt,
        outcome: &Result<Sent, SendFault>,
        now: Timestamp,
    ) -> Result<DeliveryStatus> {
        self.wakeups.run_changed = true;
        let fault = match outcome {
            // The next part keeps the notice's place at the head of its channel's queue.
            Ok(sent) if sent.has_more => {
                self.wakeups.deliveries.add(Some(now));
                self.submit(
                    "UPDATE deliveries SET part = part + 1, attempts = 0, next_at = $3, url = $4,
                       error = NULL WHERE seq = $1 AND part = $2 AND status = 'pending'",
                    params![attempt.seq, attempt.part, attempt.created_at.min(now), sent.url],
                )?;
                self.meter(Metered::Attempted(DeliveryStatus::Pending));
                return Ok(DeliveryStatus::Pending);
            }
            Ok(sent) => {
                self.submit(
                    "UPDATE deliveries SET status = 'sent', next_at = NULL, url = $2, attempts = $3,
                       error = NULL, body = '' WHERE seq = $1",
                    params![attempt.seq, sent.url, attempt.attempts],
                )?;
                self.meter(Metered::Attempted(DeliveryStatus::Sent));
                return Ok(DeliveryStatus::Sent);
            }
            Err(fault) => fault,
        };
        let age = now.duration_since(attempt.created_at).try_into().unwrap_or_default();
        let delay = redelivery_delay(attempt.attempts, age, fault.retry_after);
        let next_at = delay.filter(|_| fault.passes).map(|delay| later(now, delay));
        let status =
            if next_at.is_some() { DeliveryStatus::Pending } else { DeliveryStatus::Failed };
        self.wakeups.deliveries.add(next_at);
        // One that was given a new day meanwhile stays due.
        let settled = self.execute(
            "UPDATE deliveries SET status = $2, next_at = $3, error = $4, attempts = $5
             WHERE seq = $1 AND status = 'pending' AND created_at = $6",
            params![
                attempt.seq,
                status,
                next_at,
                fault.message,
                attempt.attempts,
                attempt.created_at
            ],
        )?;
        if settled > 0 && status == DeliveryStatus::Failed {
            self.note_undelivered(attempt, &fault.message, now)?;
        }
        self.meter(Metered::Attempted(status));
        Ok(status)
    }
}
