//! The steps of a run that a coding agent carries out.

use std::time::Duration;

use super::fault::await_quota;
use super::{Facts, Step, back_off, outage};
use crate::base::later;
use crate::plan::ModelChoice;
use crate::ports::{AgentFaultKind, AgentKind};
use crate::run::journal::State;
use crate::run::{EndStatus, Reason, RunOutcome, Wait, WaitCause, coding};

/// How often, at least, an open conversation is tried. Each try starts the agent's program.
const OPEN_CONVERSATION_PROBE: Duration = Duration::from_secs(60);

/// `None` if the run's provider is a model API.
pub(super) fn next(state: &State, facts: Facts<'_>) -> Option<Step> {
    let model = facts.models.first()?;
    Some(next_on(facts.settings.agent_kind(&model.provider)?, model, state, facts))
}

fn next_on(kind: AgentKind, model: &ModelChoice, state: &State, facts: Facts<'_>) -> Step {
    // A plan that follows the default model was judged against another provider.
    let mut misfits = coding::misfits(kind, model, facts.spec).into_iter();
    let misfit = misfits.next().map(|fault| format!("{}: {}", fault.field, fault.message));
    if let Some(error) = misfit.or(facts.rehearsal.then(|| coding::NO_REHEARSAL.into())) {
        return Step::End(RunOutcome::failed(Reason::Configuration, error));
    }
    match &state.turn.unopened {
        None => Step::AgentTurn(model.clone()),
        Some(fault) if fault.kind == AgentFaultKind::Outage => {
            outage::await_models(std::slice::from_ref(model), fault.message.clone(), state, facts)
        }
        Some(fault) if fault.kind == AgentFaultKind::Quota => {
            await_quota(None, model, &fault.message, state, facts)
        }
        Some(fault) if fault.kind == AgentFaultKind::Auth => {
            let wait = outage::await_key(model, &fault.message, facts);
            wait.unwrap_or_else(|| Step::End(coding::failure(fault)))
        }
        Some(fault) if fault.kind != AgentFaultKind::Held => Step::End(coding::failure(fault)),
        Some(_) if facts.now < facts.too_late_at => {
            let until = later(facts.now, back_off(state.failures).min(OPEN_CONVERSATION_PROBE));
            let cause = WaitCause::ConversationOpen { provider: model.provider.clone() };
            Step::Wait(Wait { cause, until: until.min(facts.too_late_at) })
        }
        Some(_) => {
            let error = format!(
                "Its conversation stayed open in {} for longer than policy.max_late.",
                model.provider
            );
            Step::End(RunOutcome::explained(EndStatus::Failed, Reason::ConversationOpen, error))
        }
    }
}
