//! What rota has put in chats: topics, and the cards of runs.

use jiff::Timestamp;
use rota_core::base::{Result, RunId, ThreadId};
use rota_core::plan::{Chat, PlanSpec};
use rota_core::run::RunRecord;

use crate::sql::{record, values};
use crate::{Tx, params};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TopicKey {
    /// A thread's id, or that of a run which has no thread.
    pub owner: String,
    pub channel: String,
    pub chat_id: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Topic {
    /// The message that opened it.
    pub message: String,
    pub url: Option<String>,
    pub has_replies: bool,
}

/// A run's card in one channel, as people see it now.
#[derive(Clone, Debug, PartialEq)]
pub struct PostedCard {
    pub chat_id: String,
    /// `None` if the service would not take it.
    pub message: Option<String>,
    pub text: String,
    /// Empty if the service would not take it.
    pub reaction: Option<String>,
}

record! { Topic: message, url, has_replies }
record! { PostedCard: chat_id, message, text, reaction }

impl Tx {
    /// How a run behaves in a chat. A bound plan follows its thread.
    pub fn chat_of(&mut self, spec: &PlanSpec, thread: Option<&ThreadId>) -> Result<Chat> {
        let Some(thread) = self.thread(thread.filter(|_| spec.is_bound()))? else {
            return Ok(spec.chat.clone());
        };
        let PlanSpec { mut chat, deliver, .. } = self.spec_of(&thread)?;
        // The thread's conversation means nothing in channels that are not the thread's.
        chat.chat_id.take_if(|_| !deliver.iter().any(|name| spec.deliver.contains(name)));
        Ok(chat)
    }

    /// When the last run started that did its plan's work with success, before this one.
    pub fn last_success_start(&mut self, run: &RunRecord) -> Result<Option<Timestamp>> {
        self.value(
            "SELECT started_at FROM runs WHERE plan_id = $1 AND seq < $2 AND status = 'succeeded'
               AND turn IS NOT NULL AND input IS NULL ORDER BY seq DESC LIMIT 1",
            params![run.plan_id, run.seq],
        )
    }

    pub fn topic(&mut self, key: &TopicKey) -> Result<Option<Topic>> {
        let from = "topics WHERE owner_id = $1 AND channel = $2 AND chat_id = $3";
        Ok(self.select(from, params![key.owner, key.channel, key.chat_id])?.pop())
    }

    /// With `None`, forgets the topic.
    pub fn put_topic(&mut self, key: &TopicKey, topic: Option<&Topic>) -> Result<()> {
        let TopicKey { owner, channel, chat_id } = key;
        let Some(Topic { message, url, has_replies }) = topic else {
            let sql = "DELETE FROM topics WHERE owner_id = $1 AND channel = $2 AND chat_id = $3";
            return self.submit(sql, params![owner, channel, chat_id]);
        };
        self.upsert(
            "topics",
            values! { owner_id = owner, channel, chat_id },
            values! { message, url, has_replies },
        )
    }

    /// The runs that have a card in `channel`, and those that are running.
    pub fn runs_to_show(&mut self, channel: &str) -> Result<Vec<RunId>> {
        self.all(
            "SELECT run_id FROM cards WHERE channel = $1 UNION
             SELECT run_id FROM runs WHERE finished_at IS NULL AND status = 'running' AND rehearsal = 0",
            params![channel])
    }

    pub fn card(&mut self, channel: &str, run: &RunId) -> Result<Option<PostedCard>> {
        Ok(self.select("cards WHERE channel = $1 AND run_id = $2", params![channel, run])?.pop())
    }

    /// With `None`, forgets the card.
    pub fn put_card(
        &mut self,
        channel: &str,
        run: &RunId,
        card: Option<&PostedCard>,
    ) -> Result<()> {
        let Some(PostedCard { chat_id, message, text, reaction }) = card else {
            let sql = "DELETE FROM cards WHERE channel = $1 AND run_id = $2";
            return self.submit(sql, params![channel, run]);
        };
        self.upsert(
            "cards",
            values! { channel, run_id = run },
            values! { chat_id, message, text, reaction },
        )
    }
}
