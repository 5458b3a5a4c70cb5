//! What has kept a run from getting on, as far as its next step depends on that.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Event, Purpose};
use crate::plan::ModelChoice;
use crate::ports::ModelFaultKind;
use crate::run::{Reason, WaitCause};

/// A request that has failed this often, which takes about nine minutes, may itself be the cause.
const FAULTS_BEFORE_A_CHECK: u32 = 20;

/// All but `decided_at` and `waited_for` is forgotten when a model replies or a tool returns.
#[derive(Clone, Debug, Default)]
pub struct FaultHistory {
    /// When the first of them came.
    pub since: Option<Timestamp>,
    /// When a person last let the run go on.
    pub decided_at: Option<Timestamp>,
    /// Every reason for which the run has waited.
    pub waited_for: BTreeSet<Reason>,
    /// Whether it has waited for an outage to end.
    pub has_waited: bool,
    /// How often it has waited for an MCP server.
    pub server_waits: u32,
    models: BTreeMap<ModelChoice, ModelFaults>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ModelFaults {
    pub has_failed: bool,
    /// Whether its last fault is one that no short wait will end.
    pub is_lasting: bool,
    /// Faults that cost money, or that other runs did not meet. Waiting need not end those.
    pub own_faults: u32,
    /// How many checks in a row the model has answered while it went on failing the run's request.
    pub answered_checks: u32,
    /// Faults since the last check that named no time to come back.
    unchecked: u32,
}

impl ModelFaults {
    pub fn needs_a_check(self) -> bool {
        self.unchecked >= FAULTS_BEFORE_A_CHECK
    }
}

impl FaultHistory {
    pub fn of(&self, model: &ModelChoice) -> ModelFaults {
        self.models.get(model).copied().unwrap_or_default()
    }

    fn entry(&mut self, model: &ModelChoice) -> &mut ModelFaults {
        self.models.entry(model.clone()).or_default()
    }

    /// Notes that the run gave up on a model for its replies, which no wait will improve.
    pub(super) fn give_up_on(&mut self, model: &ModelChoice) {
        *self.entry(model) = ModelFaults { is_lasting: true, ..ModelFaults::default() };
    }

    /// `called` is the last call.
    pub(super) fn apply(
        &mut self,
        event: &Event,
        called: Option<&(ModelChoice, Purpose)>,
        at: Timestamp,
    ) {
        match (event, called) {
            (Event::ModelReplied { .. }, Some((model, Purpose::Check))) => {
                let faults = self.entry(model);
                (faults.unchecked, faults.answered_checks) = (0, faults.answered_checks + 1);
            }
            (Event::ModelFailed { .. }, Some((model, Purpose::Check))) => {
                let faults = self.entry(model);
                (faults.unchecked, faults.answered_checks) = (0, 0);
            }
            (
                Event::ModelReplied { .. } | Event::ToolReturned { .. } | Event::Briefed { .. },
                _,
            ) => {
                let waited_for = std::mem::take(&mut self.waited_for);
                *self = Self { decided_at: self.decided_at, waited_for, ..Self::default() };
            }
            (Event::Decided { .. }, _) => self.decided_at = Some(at),
            (Event::ModelFailed { kind, is_isolated, retry_after_secs, .. }, Some((model, _))) => {
                self.since.get_or_insert(at);
                let faults = self.entry(model);
                (faults.has_failed, faults.is_lasting) = (true, !kind.passes());
                let is_own = *is_isolated || *kind == ModelFaultKind::Interrupted;
                faults.own_faults += u32::from(is_own);
                faults.unchecked += u32::from(kind.passes() && retry_after_secs.is_none());
            }
            (Event::Waited { wait }, _) => {
                self.waited_for.insert(wait.cause.status().1);
                match &wait.cause {
                    WaitCause::Outage { services, is_brief, .. } => {
                        self.since.get_or_insert(at);
                        self.has_waited |= !is_brief;
                        self.server_waits += u32::from(services.iter().any(|it| it.is_a_server()));
                    }
                    WaitCause::Budget { .. } => _ = self.since.get_or_insert(at),
                    _ => {}
                }
            }
            _ => {}
        }
    }
}
