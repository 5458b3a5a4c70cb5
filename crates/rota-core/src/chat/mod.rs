//! Runs in a chat: which conversation, which topic, what a card shows, and what a run hears.

mod card;
mod catch_up;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use card::{Activity, Card};
pub use catch_up::catch_up;

use crate::id::{RunId, ThreadId};
use crate::notice::NoticeKind;
use crate::notice_body::NoticeBody;
use crate::plan::Chat;
use crate::run::TriggerKind;

/// One conversation that a chat channel may write to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChatTarget {
    pub id: String,
    /// With one person, and not a group.
    pub is_private: bool,
}

/// Each chat channel's conversations, its default first.
#[derive(Clone, Debug, Default)]
pub struct ChatTargets(pub BTreeMap<String, Vec<ChatTarget>>);

impl ChatTargets {
    pub fn of(&self, channel: &str) -> &[ChatTarget] {
        self.0.get(channel).map_or(&[], Vec::as_slice)
    }

    /// Where a plan speaks in each of its chat channels: in `chat_id` where the channel has it, and
    /// else in the default. A `chat_id` that none has gives nothing, since what was meant for one
    /// conversation must not fall into another.
    pub fn chosen<'a>(
        &'a self,
        deliver: &'a [String],
        chat_id: Option<&str>,
    ) -> Vec<(&'a str, &'a ChatTarget)> {
        let named = |channel: &str| self.of(channel).iter().find(|r| Some(&*r.id) == chat_id);
        if chat_id.is_some() && deliver.iter().all(|channel| named(channel).is_none()) {
            return Vec::new();
        }
        let room =
            |channel: &'a String| Some((&**channel, named(channel).or(self.of(channel).first())?));
        deliver.iter().filter_map(room).collect()
    }
}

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
