//! Many deliveries at once.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use rota_api::ops::{Health, Redeliver};
use rota_core::ports::{Channel, Outgoing, SendFault, Sent};
use rota_testkit::on_both_databases;
use rota_testkit::rig::{Outage, Rig};
use serde_json::json;

on_both_databases!(
    a_slow_receiver_has_64_at_once_and_a_crash_repeats_only_those,
    no_more_is_sent_than_a_crash_may_repeat_while_the_store_takes_no_writes,
    a_delivery_that_hits_a_bug_rests_before_it_is_tried_again,
    a_refusal_does_not_undo_a_request_to_send_again_that_came_meanwhile,
);

/// Takes ten seconds over each message, and panics or refuses it if that says so.
#[derive(Default)]
struct Slow(Mutex<Vec<String>>);

#[async_trait]
impl Channel for Slow {
    async fn send(&self, notice: Outgoing<'_>) -> Result<Sent, SendFault> {
        self.0.lock().unwrap().push(notice.id.into());
        assert!(!notice.body.contains("Panic."));
        tokio::time::sleep(Duration::from_secs(10)).await;
        match notice.body.contains("Refuse.") {
            true => Err(SendFault::lasting("it answered 404")),
            false => Ok(Sent::default()),
        }
    }
}

impl Slow {
    /// Returns a second after the messages came due.
    async fn given(rig: &mut Rig, messages: usize, text: &str) -> Arc<Self> {
        let slow = Arc::new(Self::default());
        rig.add_channel("slow", slow.clone());
        let fields = json!({"run_as": "notify", "instructions": text, "when": "in 1 minute",
            "deliver": ["slow"]});
        for _ in 0..messages {
            rig.create(fields.clone()).await;
        }
        rig.pass(61).await;
        slow
    }

    /// How many attempts there were, and under how many ids.
    fn seen(&self) -> (usize, usize) {
        let ids = self.0.lock().unwrap();
        (ids.len(), ids.iter().collect::<BTreeSet<_>>().len())
    }
}

async fn a_slow_receiver_has_64_at_once_and_a_crash_repeats_only_those(rig: &mut Rig) {
    let slow = Slow::given(rig, 130, "Hi.").await;
    assert_eq!(slow.seen(), (64, 64));
    rig.pass(10).await;
    assert_eq!(slow.seen(), (128, 128));
    rig.restart().await;
    rig.pass(60).await;
    assert_eq!(slow.seen(), (130 + 64, 130));
}

async fn no_more_is_sent_than_a_crash_may_repeat_while_the_store_takes_no_writes(rig: &mut Rig) {
    let slow = Slow::given(rig, 260, "Hi.").await;
    rig.database.plan(Outage::Before(1));
    rig.pass(60).await;
    assert_eq!(slow.seen(), (256, 256));
    rig.database.restore();
    rig.pass(60).await;
    assert_eq!(slow.seen(), (260, 260));
    assert_eq!(rig.ask(Health {}).await.unwrap().pending_deliveries, 0);
}

async fn a_delivery_that_hits_a_bug_rests_before_it_is_tried_again(rig: &mut Rig) {
    let slow = Slow::given(rig, 1, "Panic.").await;
    rig.pass(290).await;
    assert_eq!(slow.seen(), (1, 1));
    rig.pass(20).await;
    assert_eq!(slow.seen(), (2, 1));
}

async fn a_refusal_does_not_undo_a_request_to_send_again_that_came_meanwhile(rig: &mut Rig) {
    let slow = Slow::given(rig, 1, "Refuse.").await;
    assert_eq!(rig.ask(Redeliver { run: None }).await.unwrap().deliveries, 1);
    rig.pass(60).await;
    assert_eq!(slow.seen(), (2, 1));
    assert_eq!(rig.ask(Health {}).await.unwrap().failed_deliveries, 1);
}
