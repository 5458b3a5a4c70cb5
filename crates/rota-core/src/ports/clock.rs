use jiff::Timestamp;

/// The wall clock. It may jump either way; lengths of time are measured on the runtime's timer.
pub trait Clock: Send + Sync {
    /// The present, in whole microseconds.
    fn now(&self) -> Timestamp;
}
