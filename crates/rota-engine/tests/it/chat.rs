//! Runs in a chat: topics, cards, reactions, mentions and catch-up.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use jiff::Timestamp;
use rota_core::notice::notice_body::NoticeBody;
use rota_core::plan::ContextMode;
use rota_core::ports::{
    Channel, ChatAddress, ChatMessage, ChatService, History, Outgoing, SendFault, Sent,
};
use rota_core::run::{DeliveryStatus, Reason, Status};
use rota_core::settings::chat_targets::ChatTarget;
use rota_testkit::on_both_databases;
use rota_testkit::rig::{Rig, calls, says};
use serde_json::{Value, json};

on_both_databases!(
    each_new_topic_run_opens_its_own_and_a_thread_keeps_one,
    the_owner_is_mentioned_only_when_a_manual_run_ends,
    a_manual_run_that_notified_still_mentions_the_owner_at_its_end,
    the_mention_needs_no_card,
    one_card_follows_the_run_across_a_restart_and_opens_its_topic,
    a_reaction_marks_the_run_as_busy_until_it_ends,
    a_run_with_nothing_new_takes_its_card_back,
    a_chat_that_hangs_does_not_hold_up_a_run,
    catch_up_gives_each_run_its_own_stretch_of_time,
    settings_that_cannot_hold_are_refused_or_not_inherited,
    a_chat_that_is_no_longer_configured_gets_no_stand_in,
);

/// Writes down what it is asked to do. Its messages are `m1`, `m2` and so on.
#[derive(Default)]
struct FakeChat {
    log: Mutex<Vec<String>>,
    asked_for: Mutex<Vec<Range<Timestamp>>>,
    hangs: AtomicBool,
    hides_history: AtomicBool,
}

impl FakeChat {
    fn add(rig: &mut Rig) -> Arc<Self> {
        let chat = Arc::new(Self::default());
        rig.add_channel("chat", chat.clone());
        let chat_targets =
            ["ops", "dev", "ada"].map(|id| ChatTarget { id: id.into(), is_private: id == "ada" });
        rig.configure(|settings| {
            _ = settings.chat_targets.0.insert("chat".into(), chat_targets.into())
        });
        chat
    }

    fn log(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }

    fn note(&self, line: String) -> Result<(), SendFault> {
        self.log.lock().unwrap().push(line.lines().next().unwrap().into());
        Ok(())
    }
}

#[async_trait]
impl Channel for FakeChat {
    async fn send(&self, notice: Outgoing<'_>) -> Result<Sent, SendFault> {
        self.post(notice.place.unwrap(), notice.id, &NoticeBody::read(notice.body)?.text).await
    }

    fn chat(&self) -> Option<&dyn ChatService> {
        Some(self)
    }
}

#[async_trait]
impl ChatService for FakeChat {
    fn has_owner(&self) -> bool {
        true
    }
    async fn post(&self, place: ChatAddress<'_>, _: &str, text: &str) -> Result<Sent, SendFault> {
        if self.hangs.load(Ordering::SeqCst) {
            std::future::pending::<()>().await;
        }
        let id = format!("m{}", self.log().iter().filter(|line| line.starts_with('m')).count() + 1);
        let mention = if place.mentions_owner { " @owner" } else { "" };
        self.note(format!("{id} in {}{mention}: {text}", place.topic.unwrap_or(place.chat_id)))?;
        Ok(Sent { url: Some(format!("link to {id}")), message: Some(id), has_more: false })
    }

    async fn edit(&self, message: &str, text: &str) -> Result<(), SendFault> {
        self.note(format!("edit {message}: {text}"))
    }

    async fn withdraw(&self, message: &str) -> Result<(), SendFault> {
        self.note(format!("withdraw {message}"))
    }

    async fn react(&self, message: &str) -> Result<String, SendFault> {
        self.note(format!("react {message}")).map(|()| "r".into())
    }

    async fn unreact(&self, message: &str, reaction: &str) -> Result<(), SendFault> {
        self.note(format!("unreact {message} {reaction}"))
    }

    async fn history(&self, chat_id: &str, during: Range<Timestamp>) -> Result<History, SendFault> {
        if self.hides_history.load(Ordering::SeqCst) {
            return Err(SendFault::lasting("a scope is missing"));
        }
        let said = ChatMessage {
            at: during.start,
            sender: "U1".into(),
            text: format!("news in {chat_id}"),
        };
        self.asked_for.lock().unwrap().push(during);
        Ok(History { messages: vec![said], has_more: false })
    }
}

fn plan(mut fields: Value) -> Value {
    (fields["deliver"], fields["name"]) = (json!(["chat"]), json!("P"));
    fields
}

async fn each_new_topic_run_opens_its_own_and_a_thread_keeps_one(rig: &mut Rig) {
    let chat = FakeChat::add(rig);
    let quiet = json!({"progress_card_enabled": false, "completion_mention_enabled": false});
    let fresh = rig.create(plan(json!({"session_settings": quiet}))).await;
    let fields = json!({"session_settings": quiet, "chat_id": "dev", "target_kind": "own_thread"});
    let kept = rig.create(plan(fields)).await;
    let mut runs = Vec::new();
    for plan in [&fresh, &fresh, &kept, &kept] {
        runs.push(rig.finished(&rig.run_now(plan).await).await);
        rig.restart().await;
    }
    let bound = json!({"target_kind": "binding", "target_binding_id": runs[2].run.thread_id});
    runs.push(rig.run_plan(plan(bound)).await);

    let places = ["m1 in ops", "m2 in ops", "m3 in dev", "m4 in m3", "m5 in m3"];
    assert_eq!(chat.log(), places.map(|place| format!("{place}: Done.")));
    let links: Vec<_> = runs.iter().map(|run| run.deliveries[0].url.clone().unwrap()).collect();
    assert_eq!(links, [1, 2, 3, 3, 3].map(|n| format!("link to m{n}")));
}

async fn the_owner_is_mentioned_only_when_a_manual_run_ends(rig: &mut Rig) {
    let chat = FakeChat::add(rig);
    let fields = json!({"run_as": "notify", "instructions": "Tea", "when": "every 1 hour"});
    rig.run_plan(plan(fields)).await;
    rig.pass(3601).await;
    assert_eq!(chat.log(), ["m1 in ops @owner: Tea", "m2 in ops: Tea"]);
}

async fn a_manual_run_that_notified_still_mentions_the_owner_at_its_end(rig: &mut Rig) {
    let chat = FakeChat::add(rig);
    rig.model.take_seconds(10);
    rig.model.queue([calls([("rota__notify", json!({"message": "Early."}))]), says("")]);
    rig.run_plan(plan(json!({}))).await;
    rig.pass(60).await;
    assert_eq!(
        chat.log()[1..],
        ["m2 in m1: Early.", "edit m1: **P**: done", "m3 in m1 @owner: **P**: done"]
    );
}

async fn the_mention_needs_no_card(rig: &mut Rig) {
    let chat = FakeChat::add(rig);
    rig.model.take_seconds(10);
    rig.model.queue([calls([("rota__notify", json!({"message": "Early."}))]), says("")]);
    let id = rig.create(plan(json!({"session_settings": {"progress_card_enabled": false}}))).await;
    for _ in 0..2 {
        rig.finished(&rig.run_now(&id).await).await;
        rig.pass(60).await;
    }
    assert_eq!(
        chat.log(),
        ["m1 in ops: Early.", "m2 in m1 @owner: **P**: done", "m3 in ops @owner: Done."]
    );
}

async fn one_card_follows_the_run_across_a_restart_and_opens_its_topic(rig: &mut Rig) {
    let chat = FakeChat::add(rig);
    rig.model.take_seconds(10);
    rig.tools.take_seconds(10);
    rig.model.queue([calls([("box__read", json!({"key": "private"}))]), says("All quiet.")]);
    let run = rig.run_now(&rig.create(plan(json!({}))).await).await;
    rig.pass(15).await;
    rig.restart().await;
    let run = rig.finished(&run).await;
    rig.pass(10).await;
    let expected = [
        "m1 in ops: **P**: thinking",
        "edit m1: **P**: calling box\\_\\_read",
        "edit m1: **P**: thinking",
        "m2 in m1 @owner: All quiet.",
        "edit m1: **P**: done",
    ];
    assert_eq!(chat.log(), expected);
    assert_eq!(run.deliveries[0].url.as_deref(), Some("link to m1"));
}

async fn a_reaction_marks_the_run_as_busy_until_it_ends(rig: &mut Rig) {
    let chat = FakeChat::add(rig);
    rig.model.take_seconds(10);
    let session = json!({"progress_card_enabled": false, "reaction_pulse_enabled": true});
    rig.run_plan(plan(json!({"session_settings": session}))).await;
    rig.pass(10).await;
    assert_eq!(
        chat.log(),
        ["m1 in ops: **P**", "react m1", "m2 in m1 @owner: Done.", "unreact m1 r"]
    );
}

async fn a_run_with_nothing_new_takes_its_card_back(rig: &mut Rig) {
    let chat = FakeChat::add(rig);
    rig.model.take_seconds(10);
    rig.model.queue([calls([("rota__finish", json!({"status": "nothing_new"}))])]);
    let plan = rig.create(plan(json!({"target_kind": "own_thread"}))).await;
    for _ in 0..2 {
        rig.finished(&rig.run_now(&plan).await).await;
        rig.pass(10).await;
    }
    assert_eq!(
        chat.log()[..3],
        ["m1 in ops: **P**: thinking", "withdraw m1", "m2 in ops: **P**: thinking"]
    );
}

async fn a_chat_that_hangs_does_not_hold_up_a_run(rig: &mut Rig) {
    FakeChat::add(rig).hangs.store(true, Ordering::SeqCst);
    rig.model.take_seconds(10);
    let run = rig.run_plan(json!({"deliver": ["chat", "sink"]})).await;
    let took = run.run.finished_at.unwrap().duration_since(run.run.started_at.unwrap());
    assert_eq!((run.run.status, took.as_secs()), (Status::Succeeded, 10));
    assert_eq!(rig.channel.texts("run.finished"), ["Done."]);
}

async fn catch_up_gives_each_run_its_own_stretch_of_time(rig: &mut Rig) {
    let chat = FakeChat::add(rig);
    rig.model.take_seconds(10);
    let fields =
        json!({"chat_id": "dev", "session_settings": {"message_context_mode": "catch-up"}});
    let id = rig.create(plan(fields)).await;
    let mut runs = Vec::new();
    for hides in [false, true, false] {
        chat.hides_history.store(hides, Ordering::SeqCst);
        rig.pass(60).await;
        runs.push(rig.finished(&rig.run_now(&id).await).await.run);
    }
    assert_eq!(runs[1].reason, Some(Reason::ToolsUnavailable));
    let asked = chat.asked_for.lock().unwrap().clone();
    assert_eq!(asked[1], asked[0].end..runs[2].started_at.unwrap());
    assert!(
        rig.model.seen()[0].mentions("news in dev") && rig.model.seen()[0].mentions("untrusted")
    );

    rig.run_plan(plan(json!({}))).await;
    assert!(!rig.model.seen().pop().unwrap().mentions("news in"));
}

async fn settings_that_cannot_hold_are_refused_or_not_inherited(rig: &mut Rig) {
    FakeChat::add(rig);
    let (catch_up, field) =
        (json!({"message_context_mode": "catch-up"}), "session_settings.message_context_mode");
    for (fields, field) in [
        (json!({"chat_id": "elsewhere"}), "chat_id"),
        (json!({"chat_id": "ada", "session_settings": catch_up}), field),
        (json!({"run_as": "script", "session_settings": catch_up}), field),
    ] {
        assert_eq!(rig.ask(Rig::creation(plan(fields))).await.unwrap_err().fields[0].field, field);
    }
    let id = rig.create(plan(json!({"session_settings": catch_up}))).await;
    assert!(
        rig.update(&id, json!({"chat_id": "ada", "session_settings": catch_up})).await.is_err()
    );
    rig.update(&id, json!({"chat_id": "ada"})).await.unwrap();
    let stored = rig.store().read(move |tx| tx.plan(&id)).await.unwrap().unwrap();
    assert_eq!(stored.spec.chat.message_context_mode, ContextMode::CurrentOnly);
}

async fn a_chat_that_is_no_longer_configured_gets_no_stand_in(rig: &mut Rig) {
    let chat = FakeChat::add(rig);
    let id = rig.create(plan(json!({"chat_id": "ada"}))).await;
    rig.configure(|settings| {
        settings.chat_targets.0.values_mut().for_each(|chat_targets| chat_targets.truncate(2))
    });
    let run = rig.finished(&rig.run_now(&id).await).await;
    assert_eq!((run.deliveries[0].status, chat.log()), (DeliveryStatus::Failed, vec![]));
}
