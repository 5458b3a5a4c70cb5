//! Keeps the cards in chats in step with the runs in the store.
//!
//! No driver knows of this loop, so a chat service that is slow or down cannot hold up a run, and
//! after a restart the same cards are carried on.

use std::collections::HashMap;
use std::time::Duration;

use rota_core::base::{Result, RunId, later};
use rota_core::notice::chat::{self, Activity, Card};
use rota_core::notice::notice_body::RunLink;
use rota_core::ports::{ChatAddress, ChatService, SendFault};
use rota_core::run::{Delivery, NoticeKind, Run, Status};
use rota_core::settings::Settings;
use rota_store::{PostedCard, TopicKey, Tx};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::{chat_id, store_fault, topic};
use crate::Engine;
use crate::engine::Shutdown;

/// Changes are gathered for this long, so a quick run needs no card at all.
const GATHER: Duration = Duration::from_secs(1);
/// After each card that changed. Slack takes 50 edits a minute.
const PACE: Duration = Duration::from_millis(1500);
const AFTER_A_FAULT: Duration = Duration::from_secs(15);
/// A card is left as it is once its run has been over for this long.
const TIMEOUT: Duration = Duration::from_secs(3600);

/// On the node that delivers, so that a card and a result cannot both open a topic.
pub(crate) async fn show_progress(engine: &Engine, shutdown: &Shutdown) {
    crate::node::while_leading(engine, shutdown, || follow_runs(engine, shutdown)).await;
}

async fn follow_runs(engine: &Engine, shutdown: &Shutdown) {
    let mut changes = engine.store.wake_signals().run_changes.subscribe();
    // The last daemon may have left cards behind.
    changes.mark_changed();
    let (mut tasks, mut busy) = (JoinSet::new(), HashMap::new());
    let rounds = async {
        while changes.changed().await.is_ok() {
            if !engine.setup().settings.chat_targets.0.is_empty() {
                sleep(GATHER).await;
                changes.mark_unchanged();
            }
            while tasks.try_join_next().is_some() {}
            busy.retain(|_, task: &mut tokio::task::AbortHandle| !task.is_finished());
            for channel in engine.setup().settings.chat_targets.0.keys() {
                if busy.contains_key(channel) {
                    changes.mark_changed();
                } else {
                    let task = tasks.spawn(sync_cards(engine.clone(), channel.clone()));
                    busy.insert(channel.clone(), task);
                }
            }
            if busy.is_empty() {
                sleep(GATHER).await;
            }
        }
    };
    shutdown.begun.run_until_cancelled(rounds).await;
}

/// Brings one channel's cards up to date.
async fn sync_cards(engine: Engine, channel: String) {
    while let Err(fault) = sync_cards_once(&engine, &channel).await {
        tracing::warn!(channel, error = %fault, "progress cannot be shown for now");
        sleep(fault.retry_after.unwrap_or_default().clamp(AFTER_A_FAULT, TIMEOUT)).await;
    }
}

async fn sync_cards_once(engine: &Engine, channel: &str) -> Result<(), SendFault> {
    let setup = engine.setup();
    let Some(service) = setup.channels.get(channel).and_then(|it| it.chat()) else { return Ok(()) };
    let name = channel.to_owned();
    for id in engine.store.read(move |tx| tx.runs_to_show(&name)).await.map_err(store_fault)? {
        let (setup, name) = (setup.clone(), channel.to_owned());
        let read = engine.store.read(move |tx| CardUpdate::read(tx, &setup.settings, &name, &id));
        let Some(mut card) = read.await.map_err(store_fault)? else { continue };
        let before = card.posted.clone();
        let is_stale = card.run.finished_at.is_some_and(|at| engine.now() > later(at, TIMEOUT));
        let outcome = if is_stale { Ok(()) } else { card.update(engine, service).await };
        let CardUpdate { run, key, mut posted, .. } = card;
        posted.take_if(|_| run.status.is_finished() && outcome.is_ok());
        if posted != before {
            let save =
                move |tx: &mut Tx, _| tx.put_card(&key.channel, &run.run_id, posted.as_ref());
            engine.write(save).await.map_err(store_fault)?;
            sleep(PACE).await;
        }
        outcome?;
    }
    Ok(())
}

/// One run's card in one channel: what it should be, and what it is.
struct CardUpdate {
    run: Run,
    key: TopicKey,
    wanted: Card,
    posted: Option<PostedCard>,
}

impl CardUpdate {
    fn read(tx: &mut Tx, settings: &Settings, channel: &str, id: &RunId) -> Result<Option<Self>> {
        let Some(row) = tx.run(id)? else { return Ok(None) };
        let (run, posted) = (row.view(), tx.card(channel, id)?);
        let spec = tx.spec_of_run(&row)?;
        let chat = tx.chat_of(&spec, run.thread_id.as_ref())?;
        let is_due = run.status == Status::Running && Card::is_followed(&run, &spec, &chat);
        let new = || chat_id(&settings.chat_targets, channel, &spec, &chat).filter(|_| is_due);
        let Some(chat_id) = posted.as_ref().map(|card| card.chat_id.clone()).or_else(new) else {
            return Ok(None);
        };
        let last = tx.events(row.seq, row.events.saturating_sub(1), 1)?.pop();
        let activity = last.map(|entry| Activity::from(entry.event)).unwrap_or_default();
        let link = RunLink::new(settings.public_url.as_deref(), id);
        let mut wanted = Card::of(&run, &activity, &chat, &link);
        // A result or an alert carries the mention itself.
        let is_result =
            |sent: &Delivery| sent.channel == channel && sent.kind == NoticeKind::RunFinished;
        wanted.owes_mention =
            wanted.owes_mention && !tx.deliveries_of(row.seq)?.iter().any(is_result);
        let owner = chat::topic_owner(id, run.thread_id.as_ref());
        Ok(Some(Self {
            run,
            key: TopicKey { owner, channel: channel.into(), chat_id },
            wanted,
            posted,
        }))
    }

    async fn update(
        &mut self,
        engine: &Engine,
        service: &dyn ChatService,
    ) -> Result<(), SendFault> {
        self.show(engine, service).await?;
        // An edit alerts nobody, so this takes a message of its own.
        if self.wanted.owes_mention && service.has_owner() {
            self.post(engine, service, true).await?;
        }
        Ok(())
    }

    /// Sends the card's text to the run's topic. Returns the message, unless it was refused.
    async fn post(
        &self,
        engine: &Engine,
        service: &dyn ChatService,
        mentions_owner: bool,
    ) -> Result<Option<String>, SendFault> {
        let what = if mentions_owner { "end" } else { "card" };
        let channel = rota_core::base::digest::number(&self.key.channel);
        let id = format!("{what}_{}_{channel}", self.run.run_id);
        let topic = topic::enter(engine, self.key.clone()).await?;
        let place = ChatAddress { mentions_owner, ..topic.place() };
        let sent = unless_refused(service.post(place, &id, &self.wanted.text).await)?;
        let Some(sent) = sent else { return Ok(None) };
        Ok(topic.leave(sent).await.message)
    }

    async fn show(&mut self, engine: &Engine, service: &dyn ChatService) -> Result<(), SendFault> {
        let is_new = self.posted.is_none() && self.wanted.is_shown;
        let message = if is_new { self.post(engine, service, false).await? } else { None };
        let Self { key, wanted, posted, .. } = self;
        let card = posted.get_or_insert_with(|| PostedCard {
            chat_id: key.chat_id.clone(),
            message,
            text: wanted.text.clone(),
            reaction: None,
        });
        let Some(message) = card.message.clone() else { return Ok(()) };
        if wanted.is_needless && withdraw(engine, service, key, &message).await? {
            return Ok(());
        }
        if card.text != wanted.text {
            unless_refused(service.edit(&message, &wanted.text).await)?;
            card.text.clone_from(&wanted.text);
        }
        match (&card.reaction, wanted.is_marked) {
            (None, true) => {
                card.reaction =
                    Some(unless_refused(service.react(&message).await)?.unwrap_or_default());
            }
            (Some(reaction), false) if !reaction.is_empty() => {
                unless_refused(service.unreact(&message, reaction).await)?;
                card.reaction = None;
            }
            _ => {}
        }
        Ok(())
    }
}

/// Takes a card back, unless other messages hang from it. Returns whether it is gone.
async fn withdraw(
    engine: &Engine,
    service: &dyn ChatService,
    key: &TopicKey,
    message: &str,
) -> Result<bool, SendFault> {
    let entered = topic::enter(engine, key.clone()).await?;
    let opened = entered.topic.as_ref().filter(|topic| topic.message == message);
    let is_gone = !opened.is_some_and(|topic| topic.has_replies)
        && unless_refused(service.withdraw(message).await)?.is_some();
    if is_gone && opened.is_some() {
        entered.replace(None).await;
    }
    Ok(is_gone)
}

/// What a service refuses for good is done without, and not asked for again.
fn unless_refused<T>(outcome: Result<T, SendFault>) -> Result<Option<T>, SendFault> {
    match outcome {
        Err(fault) if !fault.passes => {
            tracing::warn!(error = %fault, "a chat refuses part of a run's progress");
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}
