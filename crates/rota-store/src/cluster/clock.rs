//! The database server's clock, which all nodes go by so that their own may differ.

use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use rota_core::base::later;
use rota_core::ports::Clock;
use tokio::time::Instant;

use crate::StoreError;
use crate::sql::Connection;

pub(crate) const NOW: &str = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)";

/// Runs on from its last reading by the runtime's timer, which nobody can set.
pub(crate) struct ServerClock(Mutex<(Timestamp, Instant)>);

impl ServerClock {
    pub fn read(db: &mut dyn Connection) -> Result<Self, StoreError> {
        let time =
            db.query(&format!("SELECT {NOW}"), &[])?.pop().and_then(|mut row| row.take().ok());
        let time = time.ok_or_else(|| StoreError("PostgreSQL's clock cannot be read".into()))?;
        Ok(Self(Mutex::new((time, Instant::now()))))
    }

    /// The server said `time` at some moment since `asked`. A slow answer is no reason to go back.
    pub(super) fn adjust(&self, time: Timestamp, asked: Instant) {
        let mut reading = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let estimate = later(reading.0, reading.1.elapsed());
        *reading = (estimate.clamp(time, later(time, asked.elapsed())), Instant::now());
    }
}

impl Clock for ServerClock {
    fn now(&self) -> Timestamp {
        let (then, at) = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = later(then, at.elapsed());
        Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
    }
}
