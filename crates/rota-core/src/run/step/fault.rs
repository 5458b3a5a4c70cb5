//! What follows a model call that failed: another try, a fallback, a wait or the end.

use std::time::Duration;

use super::model::can_compact;
use super::{Facts, Step, back_off, outage};
use crate::base::later;
use crate::plan::ModelChoice;
use crate::ports::{ModelFault, ModelFaultKind};
use crate::run::gate::SHORT_PAUSE;
use crate::run::journal::Purpose;
use crate::run::{EndStatus, Reason, RunOutcome, Wait, WaitCause};

/// How often a used-up quota is tried when the provider does not say when it resets.
const QUOTA_PROBE: Duration = Duration::from_secs(300);

/// How often a summary is asked for again, each time of half as much text.
pub(super) const MAX_HALVINGS: u32 = 6;

/// How often a model is tried again before its fallback, unless the plan says.
const QUICK_RETRIES: u32 = 3;

/// After so many faults that cost money or that no other run meets, waiting is no cure.
const MAX_OWN_FAULTS: u32 = 10;

/// One answered check could be luck, at a provider that comes and goes.
const CONCLUSIVE_CHECKS: u32 = 2;

/// `place` is that of the model that failed, among the run's.
pub(super) fn next(
    fault: &ModelFault,
    (place, model): (usize, &ModelChoice),
    purpose: &Purpose,
    facts: Facts<'_>,
) -> Step {
    let state = facts.state;
    let error = format!("{model}: {}", fault.message);
    let fail = |reason| Step::End(RunOutcome::failed(reason, &error));
    let fall_back =
        facts.models.get(place + 1).map(|model| Step::CallModel(model.clone(), purpose.clone()));
    // A fallback that is out of use must not end a run that could wait for its own model.
    let await_earlier = || {
        let earlier = facts.models.get(..place)?;
        let may_return = earlier.iter().any(|model| !state.faults.of(model).is_lasting);
        (may_return && facts.spec.policy.retries.is_none())
            .then(|| outage::await_models(earlier, error.clone(), facts))
    };
    match fault.kind {
        ModelFaultKind::Auth => await_earlier()
            .or_else(|| outage::await_key(model, &error, facts))
            .unwrap_or_else(|| fail(Reason::Auth)),
        ModelFaultKind::Rejected => await_earlier().unwrap_or_else(|| fail(Reason::Provider)),
        ModelFaultKind::UnknownModel => {
            fall_back.or_else(await_earlier).unwrap_or_else(|| fail(Reason::Provider))
        }
        ModelFaultKind::TooLong => match purpose {
            Purpose::Turn if can_compact(state) => Step::CallModel(model.clone(), Purpose::Compact),
            Purpose::Compact if state.refused_summaries <= MAX_HALVINGS => {
                Step::CallModel(model.clone(), Purpose::Compact)
            }
            _ => fail(Reason::Limit),
        },
        ModelFaultKind::Quota => fall_back
            .or_else(await_earlier)
            .unwrap_or_else(|| await_quota(fault.retry_after, model, &error, facts)),
        ModelFaultKind::Unreachable
        | ModelFaultKind::Busy
        | ModelFaultKind::Silent
        | ModelFaultKind::Interrupted => {
            let again = try_again(fault, (model, purpose), &error, facts);
            // Another try of a silent model could take the rest of the run's time.
            let is_silent = fault.kind == ModelFaultKind::Silent;
            let next = if is_silent { fall_back.or(again) } else { again.or(fall_back) };
            next.unwrap_or_else(|| after_last_try(fault, model, error, facts))
        }
    }
}

/// Another try of the same model after a fault that passes, unless it has had its share.
fn try_again(
    fault: &ModelFault,
    (model, purpose): (&ModelChoice, &Purpose),
    error: &str,
    facts: Facts<'_>,
) -> Option<Step> {
    let (state, policy) = (facts.state, &facts.spec.policy);
    let may_retry = match (policy.retries, fault.retry_after) {
        (Some(most), asked) => {
            state.failures <= most && asked.is_none_or(|asked| asked <= policy.max_late.get())
        }
        (None, None) => state.failures <= QUICK_RETRIES && !state.faults.has_waited,
        // The provider's gate holds this call until the pause is over.
        (None, Some(asked)) => {
            let has_waited_enough = state.faults.since.is_some_and(|since| {
                later(since, SHORT_PAUSE) < facts.now && facts.models.last() != Some(model)
            });
            return (asked <= SHORT_PAUSE && !has_waited_enough && outage::may_keep_waiting(facts))
                .then(|| Step::CallModel(model.clone(), purpose.clone()));
        }
    };
    let delay = back_off(state.failures).max(fault.retry_after.unwrap_or_default());
    let cause = WaitCause::Retry { error: error.into() };
    may_retry.then(|| facts.wait(cause, delay))
}

/// What is left when every model has had its tries.
fn after_last_try(
    fault: &ModelFault,
    model: &ModelChoice,
    error: String,
    facts: Facts<'_>,
) -> Step {
    if facts.spec.policy.retries.is_some() {
        return Step::End(RunOutcome::of_an_outage(Reason::Provider, error));
    }
    let faults = facts.state.faults.of(model);
    if faults.answered_checks >= CONCLUSIVE_CHECKS {
        let error = format!("{error}\nIt keeps failing this request, and answers a tiny one.");
        return Step::End(RunOutcome::failed(Reason::Provider, error));
    }
    if faults.own_faults < MAX_OWN_FAULTS {
        return outage::await_models(facts.models, error, facts);
    }
    let is_outage = fault.kind == ModelFaultKind::Interrupted;
    let why = match is_outage {
        true => format!("This happened {MAX_OWN_FAULTS} times, and each try may be billed."),
        false => format!("It failed this request {MAX_OWN_FAULTS} times while it served others."),
    };
    let outcome = RunOutcome::failed(Reason::Provider, format!("{error}\n{why}"));
    Step::End(RunOutcome { is_outage, ..outcome })
}

pub(super) fn await_quota(
    resets_in: Option<Duration>,
    model: &ModelChoice,
    error: &str,
    facts: Facts<'_>,
) -> Step {
    let delay = resets_in.unwrap_or(QUOTA_PROBE).max(Duration::from_secs(1));
    let until = later(facts.now, delay);
    if until <= facts.too_late_at {
        let cause = WaitCause::Quota { provider: model.provider.clone() };
        return Step::Wait(Wait { cause, until });
    }
    let status = if facts.state.rounds == 0 { EndStatus::Skipped } else { EndStatus::Failed };
    let error = format!("{error}\nIt does not reset within policy.max_late.");
    Step::End(RunOutcome { is_outage: true, ..RunOutcome::explained(status, Reason::Quota, error) })
}
