//! What has kept a run from getting on, as far as its next step depends on that.

use jiff::Timestamp;

use super::Event;
use crate::plan::ModelChoice;
use crate::ports::ModelFaultKind;
use crate::run::WaitCause;

/// All but `decided_at` is forgotten when a model replies or a tool returns.
#[derive(Clone, Debug, Default)]
pub struct FaultHistory {
    /// When the first of them came.
    pub since: Option<Timestamp>,
    /// When a person last let the run go on.
    pub decided_at: Option<Timestamp>,
    /// Whether it has waited for an outage to end.
    pub has_waited: bool,
    /// How often it has waited for an MCP server.
    pub server_waits: u32,
    models: Vec<(ModelChoice, ModelFaults)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ModelFaults {
    pub has_failed: bool,
    /// Whether its last fault is one that no short wait will end.
    pub is_lasting: bool,
    /// Faults that cost money, or that other runs did not meet. Waiting need not end those.
    pub own_faults: u32,
}

impl FaultHistory {
    pub fn of(&self, model: &ModelChoice) -> ModelFaults {
        self.models.iter().find(|it| it.0 == *model).map(|it| it.1).unwrap_or_default()
    }

    /// Notes that the run gave up on a model for its replies, which no wait will mend.
    pub(super) fn give_up_on(&mut self, model: &ModelChoice) {
        self.models.retain(|it| it.0 != *model);
        self.models.push((model.clone(), ModelFaults { is_lasting: true, ..<_>::default() }));
    }

    /// `called` is the model of the last call.
    pub(super) fn apply(&mut self, event: &Event, called: Option<&ModelChoice>, at: Timestamp) {
        match (event, called) {
            (
                Event::ModelReplied { .. } | Event::ToolReturned { .. } | Event::Briefed { .. },
                _,
            ) => {
                *self = Self { decided_at: self.decided_at, ..Self::default() };
            }
            (Event::Decided { .. }, _) => self.decided_at = Some(at),
            (Event::ModelFailed { kind, is_isolated, .. }, Some(model)) => {
                self.since.get_or_insert(at);
                let is_own = *is_isolated || *kind == ModelFaultKind::Interrupted;
                let own_faults = self.of(model).own_faults + u32::from(is_own);
                let now = ModelFaults { has_failed: true, is_lasting: !kind.passes(), own_faults };
                self.models.retain(|it| it.0 != *model);
                self.models.push((model.clone(), now));
            }
            (Event::Waited { wait }, _) => match &wait.cause {
                WaitCause::Outage { services, is_brief, .. } => {
                    self.since.get_or_insert(at);
                    self.has_waited |= !is_brief;
                    self.server_waits += u32::from(services.iter().any(|it| it.is_a_server()));
                }
                WaitCause::Budget { .. } => _ = self.since.get_or_insert(at),
                _ => {}
            },
            _ => {}
        }
    }
}
