//! Puts runs whose driver has died back in the queue.

use std::collections::HashSet;

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::id::RunId;
use rota_core::journal::Event;

use crate::Tx;

impl Tx<'_> {
    /// `driven` are the runs that this daemon is driving. It is the only one, so any other running
    /// run has no owner. Returns how many there were.
    pub fn recover_runs(&mut self, driven: &HashSet<RunId>, now: Timestamp) -> Result<usize> {
        let mut orphans =
            self.runs_where("finished_at IS NULL AND status <> 'queued' AND wake_at IS NULL", &[])?;
        orphans.retain(|row| !driven.contains(&row.run.run_id));
        let count = orphans.len();
        for mut row in orphans {
            self.append(&mut row, Event::Resumed, now)?;
            self.requeue(&mut row, now)?;
            if let Some(cancel) = row.cancel {
                self.cancel(row, cancel.reason, now)?;
            }
        }
        Ok(count)
    }
}
