//! Keeps the stored gates in step with what a decision learns of a service.

use std::collections::BTreeMap;

use super::{Change, Changes};
use crate::run::Reason;
use crate::run::gate::{Gate, Service};

/// The gate of every service that is in trouble, by [`Service::gate_key`].
#[derive(Debug, Default)]
pub struct Gates(pub BTreeMap<String, Gate>);

impl Gates {
    /// Shows `change` a service's gate, and stores what it makes of it.
    pub(super) fn change<T>(
        &mut self,
        service: &Service,
        changes: &mut Changes,
        change: impl FnOnce(&mut Gate) -> T,
    ) -> T {
        let key = service.gate_key();
        let stored = self.0.entry(key.clone()).or_default();
        let mut gate = stored.clone().as_of(changes.now);
        let was_down = gate.is_down(service);
        let result = change(&mut gate);
        let gate = gate.as_of(changes.now);
        if was_down && !gate.is_down(service) {
            changes.write(Change::Wake { reason: Reason::Outage, most: usize::MAX });
        }
        if gate != *stored {
            stored.clone_from(&gate);
            changes.write(Change::Gate(key, gate));
        }
        result
    }
}
