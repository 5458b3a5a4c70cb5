//! The conversations that chat channels may write to.

use std::collections::BTreeMap;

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
        let named = |channel: &str| self.of(channel).iter().find(|it| Some(&*it.id) == chat_id);
        if chat_id.is_some() && deliver.iter().all(|channel| named(channel).is_none()) {
            return Vec::new();
        }
        let target =
            |channel: &'a String| Some((&**channel, named(channel).or(self.of(channel).first())?));
        deliver.iter().filter_map(target).collect()
    }
}
