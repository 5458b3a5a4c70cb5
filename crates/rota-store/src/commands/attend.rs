//! A coding agent's turn. Its process lives through waits, so its run keeps its driver meanwhile.

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::journal::AgentEvent;
use rota_core::plan::PlanSpec;
use rota_core::run::{Disposition, Status};
use rota_core::settings::Settings;
use rota_core::thread::Thread;

use super::Lease;
use super::spend::Charge;
use crate::{RunRow, Tx, params};

/// What a driver looks for while it follows a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TurnUpdates {
    /// The length of the journal. `None` once the run is no longer this driver's.
    pub events: Option<u32>,
    /// The `seq` of the newest run that is queued to steer it.
    pub newest_input: Option<u64>,
}

impl RunRow {
    /// Whether it waits for a person while its agent's process waits for the answer.
    pub fn waits_in_a_turn(&self) -> bool {
        self.run.status == Status::Waiting && self.wake_at.is_none()
    }

    pub fn has_a_driver(&self) -> bool {
        self.run.status == Status::Running || self.waits_in_a_turn()
    }

    pub(super) fn go_on_in_its_turn(&mut self) {
        (self.run.status, self.run.reason, self.wait) = (Status::Running, None, None);
    }
}

impl Tx<'_> {
    pub fn turn_updates(&mut self, lease: &Lease, now: Timestamp) -> Result<TurnUpdates> {
        let row = self.run(&lease.run_id)?;
        let Some(row) = row.filter(|row| row.epoch == lease.epoch && row.has_a_driver()) else {
            return Ok(TurnUpdates { events: None, newest_input: None });
        };
        let newest_input = self.queued_input(&row, now)?.last().map(|input| input.seq);
        Ok(TurnUpdates { events: Some(row.events), newest_input })
    }

    /// What an event of a turn changes outside the journal.
    pub(super) fn note_turn(
        &mut self,
        row: &mut RunRow,
        spec: &PlanSpec,
        event: &AgentEvent,
        settings: &Settings,
        now: Timestamp,
    ) -> Result<()> {
        match event {
            AgentEvent::Conversed { conversation } => {
                let thread = row.run.thread_id.as_ref().map(|id| self.thread(id)).transpose()?;
                if let Some(thread) = thread.flatten() {
                    self.put_thread(&Thread {
                        conversation: Some(conversation.clone()),
                        ..thread
                    })?;
                }
            }
            AgentEvent::HandedOver => row.run.disposition = Some(Disposition::Steered),
            AgentEvent::Ended { used, .. } => {
                row.go_on_in_its_turn();
                let served_by = &mut row.run.served_by;
                if let (Some(model), Some(provider), Some(reservation)) =
                    (&used.model, &served_by.provider, &mut row.reservation)
                {
                    reservation.model = format!("{provider}/{model}");
                    served_by.model = Some(model.clone());
                }
                let charge = Charge::Counted(used.tokens.unwrap_or_default(), used.cost_usd);
                let reservation = self.settle(row, charge, now)?;
                self.warn_of_caps(row, spec, reservation, settings, now)?;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn set_open_command(
        &mut self,
        row: &mut RunRow,
        command: &Option<String>,
    ) -> Result<()> {
        if row.run.open_command != *command {
            row.run.open_command.clone_from(command);
            self.execute(
                "UPDATE runs SET open_command = $2 WHERE seq = $1",
                params![row.seq, command],
            )?;
        }
        Ok(())
    }
}
