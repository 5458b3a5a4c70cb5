//! How much of a precheck's output a model is shown, and what people are told of any input that
//! it saw only in part.

use super::first_message;
use crate::base::text::{head, tail};
use crate::run::journal::State;
use crate::run::payload::Payload;
use crate::run::{EndStatus, RunOutcome};
use crate::settings::ModelSizes;

/// More would crowd out the work, and be paid for again in every round.
const MAX_SHOWN_BYTES: usize = 128 << 10;

/// An agent's first message. A token is at least a byte, so the output fills at most half of the
/// model's context.
pub fn first_agent_message(instructions: &str, state: &State, sizes: Option<ModelSizes>) -> String {
    let half_context = sizes.map(|sizes| sizes.context_tokens as usize / 2);
    let room = half_context.unwrap_or(usize::MAX).min(MAX_SHOWN_BYTES);
    let found = state.precheck_output().trim_end();
    if found.len() <= room {
        return first_message(instructions, state);
    }
    let (start, end) = (head(found, room / 2), tail(found, room / 2));
    let left_out = found.len() - start.len() - end.len();
    format!("{instructions}\n\n{start}\n[{left_out} bytes are left out here.]\n{end}")
}

/// A result from part of what a run was given must not pass for one from all of it, nor be silent.
pub(super) fn noted(outcome: RunOutcome, state: &State, payload: Option<&Payload>) -> RunOutcome {
    let Some(input) = state.inputs.first().filter(|_| outcome.status == EndStatus::Succeeded)
    else {
        return outcome;
    };
    let cut_size = |text: &str| (!input.contains(text)).then(|| text.len().div_ceil(1024));
    let of_precheck = cut_size(state.precheck_output().trim_end()).map(|size| {
        format!(
            "The precheck printed {size} KiB, and the model was shown only the start and the end. \
             The run's log has the rest."
        )
    });
    let of_event = payload.and_then(|payload| cut_size(payload.text())).map(|size| {
        format!("The event carried {size} KiB, and the model was shown only the start.")
    });
    of_precheck.into_iter().chain(of_event).fold(outcome, |outcome, note| {
        let said = outcome.output.unwrap_or_default();
        RunOutcome::succeeded(format!("{}\n\n{note}", said.trim_end()).trim_start().into())
    })
}
