//! Stops a run.

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::journal::Transcript;
use rota_core::run::Reason;
use rota_core::step;

use crate::{Cancel, RunRow, Tx};

impl Tx<'_> {
    /// A run that has a driver is only marked: its driver ends it, once its call or process has stopped.
    pub fn cancel(
        &mut self,
        mut row: RunRow,
        reason: Option<Reason>,
        now: Timestamp,
    ) -> Result<RunRow> {
        match row.run.status {
            status if status.is_finished() => Ok(row),
            _ if row.has_a_driver() => {
                row.cancel = row.cancel.or(Some(Cancel { reason }));
                self.wakeups.runs.add(Some(now));
                self.put_run(&mut row)?;
                Ok(row)
            }
            _ => {
                let spec = self.revision(&row.run.plan_id, row.run.plan_revision)?;
                let state = self.state(row.seq, Transcript::default())?;
                self.finish(row, &spec, step::cancelled(&state, reason), now)
            }
        }
    }
}
