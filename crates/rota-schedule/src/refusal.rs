//! Why input was not accepted.

use jiff::Timestamp;

use crate::Zone;

/// A cause, and a form that works.
///
/// The message never repeats what was submitted, which may hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// A key of the schedule object, or `timezone`, or empty for the whole.
    pub field: &'static str,
    pub message: String,
}

impl Refusal {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { field: "", message: message.into() }
    }

    pub(crate) fn of(self, field: &'static str) -> Self {
        Self { field, ..self }
    }

    /// Adds the local time, which a model that sent a past or vague time often does not know.
    pub(crate) fn with_now(mut self, zone: &Zone, now: Timestamp) -> Self {
        let weekday = zone.tz().to_datetime(now).strftime("%A");
        self.message += &format!(". It is now {weekday} {} in {zone}", zone.local_to_second(now));
        self
    }
}
