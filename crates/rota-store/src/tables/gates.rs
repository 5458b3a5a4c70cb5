use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::gate::{Gate, Service};
use rota_core::run::Reason;

use crate::sql::Json;
use crate::{Tx, params};

impl Tx<'_> {
    /// Shows `change` a service's gate, and stores what it makes of it.
    pub(crate) fn with_gate<T>(
        &mut self,
        service: &Service,
        now: Timestamp,
        change: impl FnOnce(&mut Gate) -> T,
    ) -> Result<T> {
        let key = service.gate_key();
        let sql = "SELECT gate FROM gates WHERE service = $1";
        let stored =
            self.first(sql, params![key], |row| row.take_json::<Gate>())?.unwrap_or_default();
        let mut gate = stored.clone().as_of(now);
        let was_down = gate.is_down(service);
        let outcome = change(&mut gate);
        let gate = gate.as_of(now);
        if was_down && !gate.is_down(service) {
            self.wake_held(Reason::Outage, usize::MAX, now)?;
        }
        if gate == stored {
            return Ok(outcome);
        }
        if gate == Gate::default() {
            self.submit("DELETE FROM gates WHERE service = $1", params![key])?;
        } else {
            self.submit(
                "INSERT INTO gates (service, gate) VALUES ($1, $2)
                 ON CONFLICT (service) DO UPDATE SET gate = $2",
                params![key, Json(&gate)],
            )?;
        }
        Ok(outcome)
    }
}
