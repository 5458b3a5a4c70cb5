//! Runs in a chat: which conversation, which topic, what a card shows, and what a run hears.

mod card;
mod catch_up;
#[cfg(test)]
mod tests;

pub use card::{Activity, Card};
pub use catch_up::catch_up;

use crate::base::{RunId, ThreadId};
use crate::notice::notice_body::NoticeBody;
use crate::plan::Chat;
use crate::run::{NoticeKind, TriggerKind};

/// Whose topic a run speaks in: its thread's, so that a continued thread keeps one, or else its own.
pub fn topic_owner(run: &RunId, thread: Option<&ThreadId>) -> String {
    thread.map_or(run.as_str(), ThreadId::as_str).to_owned()
}

/// Whether a notice tells someone that the run which they asked for has ended.
pub fn mentions_owner(notice_body: &NoticeBody, chat: &Chat) -> bool {
    let was_asked_for =
        notice_body.run.as_ref().is_some_and(|run| run.trigger == TriggerKind::Manual);
    chat.completion_mention_enabled && notice_body.kind == NoticeKind::RunFinished && was_asked_for
}
