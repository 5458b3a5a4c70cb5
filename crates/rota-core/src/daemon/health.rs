//! Whether a daemon is doing its work. `/healthz`, `rota status`, `rota doctor`, the metrics, the
//! home page and `ping_url` all go by [`judge`].

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::base::{ON_TIME, later};
use crate::daemon::drain::Drain;

/// How long a failed statement counts against the store. The loops try again each second, so one
/// that always fails stays in sight although other writes succeed between the tries.
pub const STATEMENT_FAULT_LASTS: Duration = Duration::from_secs(10);

pub struct HealthFacts {
    /// Why the store cannot be read, or refuses writes.
    pub store_error: Option<String>,
    /// The earliest slot that has not been fired.
    pub next_due_at: Option<Timestamp>,
    /// The drain that keeps slots from firing, if there is one.
    pub drain: Option<Drain>,
}

/// Why the daemon is unhealthy, as `CAUSE; REMEDY`. `None` if it is healthy.
pub fn judge(facts: HealthFacts, now: Timestamp) -> Option<String> {
    if facts.store_error.is_some() {
        return facts.store_error;
    }
    let due = facts.next_due_at.filter(|due| now > later(*due, ON_TIME))?;
    let why = match facts.drain {
        // A drain ends by itself, and the pause after a restore does not.
        Some(Drain { until: Some(_), .. }) => return None,
        Some(Drain { until: None, .. }) => "is paused after a restore; run `rota release`",
        None => "has not fired; see daemon.log in rota's home, and run `rota restart`",
    };
    Some(format!("the slot of {due:.0} {why}"))
}

/// What became of one transaction.
#[derive(Clone, Debug, PartialEq)]
pub enum WriteOutcome {
    /// It could not begin or commit.
    Failed(String),
    /// It committed, but the database refused a statement of one of its commands.
    StatementFailed(String),
    Changed,
    /// It wrote nothing, which succeeds even on a full disk.
    Unchanged,
}

/// Why the store is taken to refuse writes.
#[derive(Clone, Debug, PartialEq)]
pub struct WriteFault {
    pub message: String,
    /// No success before this ends the fault.
    lasts_until: Instant,
}

impl WriteFault {
    /// The fault that stands after a transaction.
    pub fn after(old: Option<Self>, outcome: WriteOutcome, now: Instant) -> Option<Self> {
        match outcome {
            WriteOutcome::Failed(message) => {
                Some(Self { message, lasts_until: old.map_or(now, |old| old.lasts_until) })
            }
            WriteOutcome::StatementFailed(message) => {
                Some(Self { message, lasts_until: now + STATEMENT_FAULT_LASTS })
            }
            WriteOutcome::Changed => old.filter(|old| now < old.lasts_until),
            WriteOutcome::Unchanged => old,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::WriteOutcome::{Changed, Failed, StatementFailed, Unchanged};
    use super::*;

    #[test]
    fn a_daemon_is_unhealthy_when_its_store_fails_or_a_slot_waits_without_a_drain() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let drain = |until| Some(Drain { node: None, since: at(0), until });
        for (store_error, due, drain, expected) in [
            (None, None, None, None),
            (None, Some(940), None, None),
            (None, Some(939), None, Some("has not fired")),
            (None, Some(0), drain(Some(at(2000))), None),
            (None, Some(0), drain(None), Some("rota release")),
            (None, Some(2000), drain(None), None),
            (Some("the disk is full"), None, drain(Some(at(2000))), Some("the disk is full")),
        ] {
            let (store_error, next_due_at) = (store_error.map(Into::into), due.map(at));
            match (judge(HealthFacts { store_error, next_due_at, drain }, at(1000)), expected) {
                (Some(why), Some(part)) => assert!(why.contains(part), "{why}"),
                (why, part) => assert_eq!(why.as_deref(), part),
            }
        }
    }

    #[test]
    fn only_a_write_that_changes_something_ends_a_fault_and_not_soon_after_a_failed_statement() {
        let (start, why) = (Instant::now(), || "why".to_owned());
        for (outcomes, is_faulty) in [
            (vec![(0, Unchanged), (1, Changed)], false),
            (vec![(0, Failed(why())), (99, Unchanged)], true),
            (vec![(0, Failed(why())), (0, Changed)], false),
            (vec![(0, StatementFailed(why())), (9, Changed)], true),
            (vec![(0, StatementFailed(why())), (1, Failed(why())), (2, Changed)], true),
            (vec![(0, StatementFailed(why())), (10, Changed)], false),
        ] {
            let fault = outcomes.iter().fold(None, |fault, (second, outcome)| {
                WriteFault::after(fault, outcome.clone(), start + Duration::from_secs(*second))
            });
            assert_eq!(fault.is_some(), is_faulty, "{outcomes:?}");
        }
    }
}
