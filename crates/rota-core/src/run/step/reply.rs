//! What follows a reply that cannot be used.

use super::{Facts, Step};
use crate::run::journal::State;

/// Each model is asked once more, and then the next. `None` leaves the step to the usual rules,
/// which ask the same model again.
pub(super) fn after_unusable(state: &State, facts: Facts<'_>) -> Option<Step> {
    let (unusable, (model, purpose)) = state.unusable.last().zip(state.called.as_ref())?;
    let policy = &facts.spec.policy;
    let has_rounds_left = state.rounds < policy.max_rounds;
    if has_rounds_left && state.unusable.len() == 1 && policy.retries != Some(0) {
        return None;
    }
    let fallback = facts.models.iter().skip_while(|other| *other != model).nth(1);
    Some(match fallback.filter(|_| has_rounds_left) {
        Some(fallback) => Step::CallModel(fallback.clone(), purpose.clone()),
        None => Step::End(unusable.outcome()),
    })
}
