//! How much of a precheck's output a model is shown, and what people are told of the rest.

use super::opening;
use crate::catalog::ModelSizes;
use crate::journal::State;
use crate::run::{Ending, Status};
use crate::text::{head, tail};

/// More would crowd out the work, and be paid for again in every round.
const MAX_SHOWN_BYTES: usize = 128 << 10;

/// An agent's first message. A token is at least a byte, so the output fills at most half of the
/// model's context.
pub fn agent_opening(instructions: &str, state: &State, sizes: Option<ModelSizes>) -> String {
    let half_context = sizes.map(|sizes| sizes.context_tokens as usize / 2);
    let room = half_context.unwrap_or(usize::MAX).min(MAX_SHOWN_BYTES);
    let found = found(state);
    if found.len() <= room {
        return opening(instructions, state);
    }
    let (start, end) = (head(found, room / 2), tail(found, room / 2));
    let left_out = found.len() - start.len() - end.len();
    format!("{instructions}\n\n{start}\n[{left_out} bytes are left out here.]\n{end}")
}

/// A result from part of the findings must not pass for one from all of them, nor be silent.
pub(super) fn noted(ending: Ending, state: &State) -> Ending {
    let found = found(state);
    let was_cut = state.inputs.first().is_some_and(|input| !input.contains(found));
    if !was_cut || ending.status != Status::Succeeded {
        return ending;
    }
    let note = format!(
        "The precheck printed {} KiB, and the model was shown only the start and the end. The \
         run's log has the rest.",
        found.len().div_ceil(1024)
    );
    let said = ending.output.unwrap_or_default();
    Ending::succeeded(format!("{}\n\n{note}", said.trim_end()).trim_start().into())
}

fn found(state: &State) -> &str {
    state.prechecked.as_ref().map_or("", |(output, _)| output.trim_end())
}
