use std::ops::Range;

use async_trait::async_trait;
use jiff::Timestamp;

use super::{SendFault, Sent};

/// What a chat service can do besides taking notices. Each call is one attempt, in bounded time.
///
/// A message's id means something only to the service that gave it. Text is Markdown.
#[async_trait]
pub trait ChatService: Send + Sync {
    /// Whether there is anybody to mention.
    fn has_owner(&self) -> bool;

    /// Posts one short message. `id` is the same on every attempt.
    async fn post(&self, place: ChatAddress<'_>, id: &str, text: &str) -> Result<Sent, SendFault>;

    async fn edit(&self, message: &str, text: &str) -> Result<(), SendFault>;

    async fn withdraw(&self, message: &str) -> Result<(), SendFault>;

    /// Marks a message as busy, and returns what [`Self::unreact`] needs to undo that.
    async fn react(&self, message: &str) -> Result<String, SendFault>;

    async fn unreact(&self, message: &str, reaction: &str) -> Result<(), SendFault>;

    /// The newest of what others said in a group `during` a time.
    async fn history(&self, chat_id: &str, during: Range<Timestamp>) -> Result<History, SendFault>;
}

/// Where in a chat service a message goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChatAddress<'a> {
    pub chat_id: &'a str,
    /// The first message of the topic to answer in. With `None`, the message opens a topic.
    pub topic: Option<&'a str>,
    /// Whether to mention the channel's owner, if it has one.
    pub mentions_owner: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// Newest first.
    pub messages: Vec<ChatMessage>,
    /// Whether older ones were left out.
    pub has_more: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChatMessage {
    pub at: Timestamp,
    pub sender: String,
    pub text: String,
}
