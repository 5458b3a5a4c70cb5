//! Writing in a topic, under its lock.

use rota_core::ports::{ChatAddress, SendFault, Sent};
use rota_store::{Topic, TopicKey};
use tokio::sync::OwnedMutexGuard;

use super::store_fault;
use crate::Engine;

/// The right to write in a topic, which the next message opens if it does not exist yet.
pub(super) struct TopicGuard<'a> {
    engine: &'a Engine,
    key: TopicKey,
    pub topic: Option<Topic>,
    _turn: OwnedMutexGuard<()>,
}

pub(super) async fn enter(engine: &Engine, key: TopicKey) -> Result<TopicGuard<'_>, SendFault> {
    let turn = engine.topic_locks.of(&key).lock_owned().await;
    let sought = key.clone();
    let topic = engine.store.read(move |tx| tx.topic(&sought)).await.map_err(store_fault)?;
    Ok(TopicGuard { engine, key, topic, _turn: turn })
}

impl TopicGuard<'_> {
    pub(super) fn place(&self) -> ChatAddress<'_> {
        let topic = self.topic.as_ref().map(|topic| topic.message.as_str());
        ChatAddress { chat_id: &self.key.chat_id, topic, mentions_owner: false }
    }

    /// Notes a message that was sent, and gives it the topic's link.
    pub(super) async fn leave(self, sent: Sent) -> Sent {
        let url = self.topic.as_ref().and_then(|topic| topic.url.clone()).or(sent.url);
        let message = self.topic.as_ref().map(|it| it.message.clone()).or(sent.message.clone());
        let has_replies = self.topic.is_some();
        let topic = message.map(|message| Topic { message, url: url.clone(), has_replies });
        self.replace(topic).await;
        Sent { url, ..sent }
    }

    /// If the store cannot take this, the worst that follows is a second topic.
    pub(super) async fn replace(self, topic: Option<Topic>) {
        if topic != self.topic {
            let key = self.key.clone();
            let _ = self.engine.write(move |tx, _| tx.put_topic(&key, topic.as_ref())).await;
        }
    }
}
