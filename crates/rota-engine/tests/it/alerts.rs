//! What a plan's channels hear, and what becomes of a message that does not get through.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use rota_api::ops::{Health, Inbox, Redeliver, RunNow};
use rota_core::notice::notice_body::NoticeBody;
use rota_core::ports::{Channel, Outgoing, SendFault, Sent};
use rota_core::run::{DeliveryStatus, NoticeKind, Status};
use rota_testkit::on_both_databases;
use rota_testkit::rig::{Answer, Rig, calls, says};
use serde_json::json;
use tokio::time::Instant;

on_both_databases!(
    a_message_is_not_doubled_after_a_restart_and_the_next_run_on_its_thread_is_heard,
    a_run_that_notified_and_then_failed_still_alerts,
    a_run_may_notify_ten_times_and_a_rehearsal_never,
    nothing_new_is_silent_and_a_mention_of_silence_is_not,
    repeats_of_one_failure_are_one_alert_and_one_on_recovery,
    an_alert_carries_what_the_script_said_and_each_other_failure_is_sent,
    only_what_a_program_printed_is_marked_as_plain,
    an_alert_that_cannot_be_delivered_is_kept_shown_and_sent_again,
    two_refusals_and_a_crash_give_one_model_call_and_one_id,
    a_dead_channel_delays_no_other_and_is_given_up_after_a_day,
    the_parts_that_went_are_not_sent_again_even_after_a_crash,
    a_paced_channel_gets_one_message_at_a_time_and_rests_when_asked,
);

/// Takes each notice in `parts` messages, a second apart, and fails as it is told to.
#[derive(Default)]
struct Paced {
    parts: u32,
    faults: Mutex<VecDeque<Option<SendFault>>>,
    tries: Mutex<Vec<(String, u32, Instant)>>,
}

impl Paced {
    fn add(rig: &mut Rig, parts: u32, faults: Vec<Option<SendFault>>) -> Arc<Self> {
        let channel =
            Arc::new(Self { parts, faults: Mutex::new(faults.into()), ..Self::default() });
        rig.add_channel("paced", channel.clone());
        channel
    }

    fn tries(&self) -> Vec<(String, u32, Instant)> {
        self.tries.lock().unwrap().clone()
    }
}

#[async_trait]
impl Channel for Paced {
    async fn send(&self, notice: Outgoing<'_>) -> Result<Sent, SendFault> {
        self.tries.lock().unwrap().push((notice.id.into(), notice.part, Instant::now()));
        let fault = self.faults.lock().unwrap().pop_front().flatten();
        fault.map_or(Ok(Sent { has_more: notice.part + 1 < self.parts, ..Sent::default() }), Err)
    }

    fn pace(&self) -> Option<Duration> {
        Some(Duration::from_secs(1))
    }
}

fn notifies(message: &str) -> Answer {
    calls([("rota__notify", json!({"message": message}))])
}

async fn inbox(rig: &Rig, kind: NoticeKind) -> Vec<String> {
    let items = rig.ask(Inbox::default()).await.unwrap().items.into_iter().rev();
    items.filter(|item| item.kind == kind).map(|item| item.text).collect()
}

async fn a_message_is_not_doubled_after_a_restart_and_the_next_run_on_its_thread_is_heard(
    rig: &mut Rig,
) {
    rig.model.take_seconds(10);
    rig.model.queue([notifies("Early."), says("Early."), says("Early.")]);
    let plan = rig.create(json!({"target_kind": "own_thread", "permission": "read-only"})).await;
    let first = rig.run_now(&plan).await;
    rig.pass(11).await;
    assert_eq!(rig.run(&first).await.run.status, Status::Running);
    assert_eq!(rig.channel.texts("run.message"), ["Early."]);

    rig.model.queue([says("Early.")]);
    rig.restart().await;
    rig.finished(&first).await;
    assert_eq!(rig.channel.attempts().len(), 1);
    rig.finished(&rig.run_now(&plan).await).await;
    assert_eq!(rig.channel.texts("run.finished"), ["Early."]);
    assert_eq!(inbox(rig, NoticeKind::RunFinished).await.len(), 2);
}

async fn a_run_that_notified_and_then_failed_still_alerts(rig: &mut Rig) {
    rig.model.queue([notifies("Early."), calls([("rota__finish", json!({"status": "blocked"}))])]);
    rig.run_plan(json!({})).await;
    assert!(rig.channel.texts("run.finished")[0].contains("failed"));
}

async fn a_run_may_notify_ten_times_and_a_rehearsal_never(rig: &mut Rig) {
    let plan = rig.create(json!({})).await;
    rig.model.queue([notifies("Hi"), says("Done.")]);
    let rehearse = RunNow { plan: plan.to_string(), rehearse: true, ..RunNow::default() };
    rig.finished(&rig.ask(rehearse).await.unwrap().run_id).await;
    assert_eq!(
        (rig.channel.attempts().len(), inbox(rig, NoticeKind::RunMessage).await.len()),
        (0, 0)
    );

    rig.model.queue([notifies(" ")].into_iter().chain((0..11).map(|_| notifies("Hi"))));
    rig.finished(&rig.run_now(&plan).await).await;
    let results = rig.model.seen().pop().unwrap().results();
    assert!(results[0].contains("empty") && results[11].starts_with("Not sent"), "{results:?}");
    assert_eq!(rig.channel.texts("run.message").len(), 10);
}

async fn nothing_new_is_silent_and_a_mention_of_silence_is_not(rig: &mut Rig) {
    let quiet = calls([("rota__finish", json!({"status": "nothing_new", "message": "Same."}))]);
    rig.model.queue([quiet, says("[SILENT] is in the log.")]);
    rig.run_plan(json!({})).await;
    rig.run_plan(json!({})).await;
    assert_eq!(rig.channel.texts("run.finished"), ["[SILENT] is in the log."]);
}

async fn repeats_of_one_failure_are_one_alert_and_one_on_recovery(rig: &mut Rig) {
    let plan = rig.create(json!({"run_as": "script", "name": "p"})).await;
    for (script, alerts, recoveries) in [
        ("warn down at 09:00; exit 1", 1, 0),
        ("warn down at 10:00; exit 1", 1, 0),
        ("warn disk full; exit 1", 2, 0),
        ("warn down at 11:00; exit 1", 2, 0),
        ("exit 0", 2, 1),
        ("exit 0", 2, 1),
        ("warn down at 12:00; exit 1", 3, 1),
    ] {
        rig.update(&plan, json!({"instructions": script})).await.unwrap();
        rig.finished(&rig.run_now(&plan).await).await;
        let heard = ["run.finished", "plan.recovered"].map(|kind| rig.channel.texts(kind).len());
        assert_eq!(heard, [alerts, recoveries], "{script}");
        rig.restart().await;
    }
    assert_eq!(rig.channel.texts("plan.recovered"), ["\"p\" works again, after 4 failed runs."]);
    assert_eq!(inbox(rig, NoticeKind::RunFinished).await.len(), 5);
}

async fn an_alert_carries_what_the_script_said_and_each_other_failure_is_sent(rig: &mut Rig) {
    let fields = json!({"run_as": "script", "policy": {"timeout": "1m"}});
    let plan = rig.create(fields).await;
    for (script, told) in [
        ("echo billing is down; exit 1", "exit status 1.\nbilling is down\n"),
        ("echo checking; warn no route; exit 1", "exit status 1.\nchecking\nno route\n"),
        ("warn web1 answered 503; exit 1", "web1 answered 503"),
        ("warn db2 answered 401; exit 1", "db2 answered 401"),
        ("echo waiting for the lock; sleep 99", "1m.\nwaiting for the lock\n"),
    ] {
        rig.update(&plan, json!({"instructions": script})).await.unwrap();
        rig.finished(&rig.run_now(&plan).await).await;
        let alert = rig.channel.texts("run.finished").pop().unwrap();
        assert!(alert.contains(told), "{alert}");
    }
}

async fn only_what_a_program_printed_is_marked_as_plain(rig: &mut Rig) {
    let plain = |rig: &Rig| {
        let notice_body =
            NoticeBody::read(&rig.channel.attempts().pop().unwrap().1.to_string()).unwrap();
        notice_body.plain.map(|part| notice_body.text[part].trim().to_owned())
    };
    let script = |text: &str| json!({"run_as": "script", "instructions": text});
    let message = |precheck| json!({"run_as": "notify", "policy": {"precheck": precheck}});
    for (fields, part) in [
        (script("echo \x1b[31mFAIL\x1b[0m *.tmp"), Some("FAIL *.tmp")),
        (script("warn *.tmp; exit 1"), Some("The script ended with exit status 1.\n*.tmp")),
        (message("echo *.tmp"), Some("*.tmp")),
        (message("exit 0"), None),
        (json!({}), None),
    ] {
        rig.run_plan(fields).await;
        assert_eq!(plain(rig).as_deref(), part);
    }
    for (upstream, part) in [(script("echo *.tmp"), Some("*.tmp")), (json!({}), None)] {
        let upstream = rig.create(upstream).await;
        let schedule = json!({"kind": "after", "plan_id": upstream, "on": "succeeded"});
        rig.create(json!({"schedule": schedule, "run_as": "notify", "instructions": "Hi"})).await;
        rig.finished(&rig.run_now(&upstream).await).await;
        assert!(rig.channel.texts("run.finished").pop().unwrap().starts_with("Hi\n\n"));
        assert_eq!(plain(rig).as_deref(), part);
    }
}

async fn an_alert_that_cannot_be_delivered_is_kept_shown_and_sent_again(rig: &mut Rig) {
    let paced = Paced::add(rig, 1, vec![Some(SendFault::lasting("it answered 404"))]);
    let fields =
        json!({"run_as": "script", "instructions": "exit 1", "deliver": ["paced", "sink"]});
    let run = rig.run_plan(fields).await.run.run_id;
    rig.pass(3600).await;
    assert_eq!((paced.tries().len(), rig.channel.attempts().len()), (1, 1));
    let [note] = inbox(rig, NoticeKind::DeliveryFailed).await.try_into().unwrap();
    assert!(note.contains("404") && note.contains(&format!("rota redeliver {}", run.short())));
    let [stuck] = rig.ask(Health {}).await.unwrap().stuck_channels.try_into().unwrap();
    assert_eq!((&*stuck.channel, stuck.messages, &*stuck.error), ("paced", 1, "it answered 404"));

    assert_eq!(rig.ask(Redeliver { run: Some(run.to_string()) }).await.unwrap().deliveries, 1);
    rig.pass(1).await;
    assert_eq!(paced.tries()[0].0, paced.tries()[1].0);
    assert!(rig.run(&run).await.deliveries.iter().all(|it| it.status == DeliveryStatus::Sent));
    assert_eq!(
        (rig.ask(Health {}).await.unwrap().stuck_channels, rig.channel.attempts().len()),
        (vec![], 1)
    );
}

async fn two_refusals_and_a_crash_give_one_model_call_and_one_id(rig: &mut Rig) {
    rig.channel.fail(2);
    let run = rig.run_plan(json!({})).await.run.run_id;
    rig.restart().await;
    rig.pass(30).await;
    assert_eq!(rig.run(&run).await.deliveries[0].status, DeliveryStatus::Sent);
    assert_eq!((rig.model.seen().len(), rig.channel.attempts().len()), (1, 3));
    assert_eq!(rig.channel.texts("run.finished"), ["Done."]);
}

async fn a_dead_channel_delays_no_other_and_is_given_up_after_a_day(rig: &mut Rig) {
    let paced = Paced::add(rig, 1, vec![Some(SendFault::passing("it is down")); 100]);
    let run = rig.run_plan(json!({"deliver": ["paced", "sink"]})).await;
    assert_eq!(run.deliveries[1].status, DeliveryStatus::Sent);
    rig.pass(30).await;
    assert_eq!(paced.tries().len(), 4);
    assert_eq!(rig.ask(Health {}).await.unwrap().stuck_channels.len(), 1);
    rig.pass(25 * 3600).await;
    assert_eq!(rig.run(&run.run.run_id).await.deliveries[0].status, DeliveryStatus::Failed);
    assert_eq!(rig.ask(Redeliver { run: None }).await.unwrap().deliveries, 1);
}

async fn the_parts_that_went_are_not_sent_again_even_after_a_crash(rig: &mut Rig) {
    let paced = Paced::add(rig, 4, vec![None, None, Some(SendFault::passing("502"))]);
    let run = rig.run_plan(json!({"deliver": ["paced"]})).await.run.run_id;
    rig.restart().await;
    rig.pass(30).await;
    assert_eq!(paced.tries().iter().map(|it| it.1).collect::<Vec<_>>(), [0, 1, 2, 2, 3]);
    assert_eq!(rig.run(&run).await.deliveries[0].status, DeliveryStatus::Sent);
}

async fn a_paced_channel_gets_one_message_at_a_time_and_rests_when_asked(rig: &mut Rig) {
    let retry_after = Some(Duration::from_secs(20));
    let paced = Paced::add(
        rig,
        1,
        vec![None, Some(SendFault { retry_after, ..SendFault::passing("429") })],
    );
    for _ in 0..3 {
        rig.create(json!({"run_as": "notify", "when": "in 1 minute", "deliver": ["paced"]})).await;
    }
    rig.pass(120).await;
    let gaps: Vec<_> =
        paced.tries().windows(2).map(|two| (two[1].2 - two[0].2).as_secs()).collect();
    assert_eq!(gaps, [1, 20, 1]);
}
