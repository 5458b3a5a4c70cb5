//! An agent's own words about a fault, made fit for a log and an alert.

use rota_core::base::text::head;
use rota_core::ports::{AgentFault, AgentFaultKind};

const MAX_QUOTED_BYTES: usize = 600;

/// How Claude Code, Codex and Gemini CLI say that they lack a conversation. None has a code for it.
const GONE: [&str; 4] = [
    "No conversation found",
    "no rollout found",
    "Invalid session identifier",
    "No previous sessions found",
];

pub(super) fn reported(program: &str, kind: AgentFaultKind, said: &str) -> AgentFault {
    // A URL may hold a key.
    let words = said.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty());
    let words: Vec<_> =
        words.map(|word| if word.contains("://") { "[url]" } else { word }).collect();
    let said = words.join(" ");
    let said = head(&said, MAX_QUOTED_BYTES);
    let message = match kind {
        AgentFaultKind::Auth => format!(
            "{program} is not logged in, or its login has expired. Run `{program}` in a terminal \
             and log in. It said: {said}"
        ),
        AgentFaultKind::Lost if said.is_empty() => format!("{program} ended unexpectedly."),
        AgentFaultKind::Lost => format!("{program} ended unexpectedly. It said: {said}"),
        _ => format!("{program} reported: {said}"),
    };
    AgentFault::new(kind, message)
}

/// What an HTTP status from the agent's model API means.
pub(super) fn of_status(status: Option<i64>) -> AgentFaultKind {
    match status {
        Some(401) => AgentFaultKind::Auth,
        Some(402 | 429) => AgentFaultKind::Quota,
        Some(408 | 500..=599) => AgentFaultKind::Outage,
        _ => AgentFaultKind::Failed,
    }
}

/// What a fault means that came while a conversation was being opened.
pub(super) fn of_opening(fault: AgentFault) -> AgentFault {
    let is_gone = GONE.iter().any(|words| fault.message.contains(words));
    if is_gone { AgentFault { kind: AgentFaultKind::Gone, ..fault } } else { fault }
}
