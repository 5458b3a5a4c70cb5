//! Why input was not accepted.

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
}
