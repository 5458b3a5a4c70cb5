use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

/// A place where people are told.
#[async_trait]
pub trait Channel: Send + Sync {
    /// Makes one attempt, in bounded time. The outbox does the retrying.
    async fn send(&self, notice: Outgoing<'_>) -> Result<Sent, SendFault>;
}

#[derive(Clone, Copy, Debug)]
pub struct Outgoing<'a> {
    /// The same on every attempt, so that a receiver can drop repeats.
    pub id: &'a str,
    /// The notice as compact JSON, with `type`, `text`, `plan` and `run`.
    pub body: &'a str,
    pub now: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sent {
    /// Where a person can see the message, if the service says.
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SendFault {
    pub message: String,
    /// Whether the same message may be taken later.
    pub passes: bool,
    pub retry_after: Option<Duration>,
}
