//! A run goes on from its journal after a crash or a shutdown.

use rota_core::run::journal::Event;
use rota_testkit::on_both_databases;

use super::*;

on_both_databases!(
    a_crash_repeats_only_the_read_or_idempotent_call_that_it_cut_off,
    resumes_that_get_nothing_done_are_capped,
    a_shutdown_lets_the_call_in_flight_finish_and_starts_no_other,
    an_unsafe_call_that_outlasts_a_shutdowns_grace_is_in_doubt,
    a_resumed_run_keeps_the_definition_that_it_began_with,
);

async fn a_crash_repeats_only_the_read_or_idempotent_call_that_it_cut_off(rig: &mut Rig) {
    rig.model.queue([calls([send("ann"), read(), ("box__put", json!({}))])]);
    rig.tools.take_seconds(10);
    let run = start(rig, json!({"permission": "auto", "policy": {"max_tool_calls": 3}})).await;
    for _ in 0..2 {
        rig.pass(15).await;
        rig.restart().await;
    }
    assert_eq!(standing(&rig.finished(&run).await), "succeeded");
    assert_eq!(rig.tools.called(), ["send", "read", "read", "put", "put"]);
    assert_eq!(results(rig), ["send done", "read done", "put done"]);
    assert_eq!(rig.model.seen().len(), 2);
}

async fn resumes_that_get_nothing_done_are_capped(rig: &mut Rig) {
    rig.model.take_seconds(100);
    let run = start(rig, json!({})).await;
    for _ in 0..5 {
        rig.pass(1).await;
        assert_eq!(standing(&rig.run(&run).await), "running");
        rig.restart().await;
    }
    assert_eq!(standing(&rig.finished(&run).await), "failed limit");
    assert_eq!(rig.model.seen().len(), 5);
}

async fn a_shutdown_lets_the_call_in_flight_finish_and_starts_no_other(rig: &mut Rig) {
    rig.model.queue([calls([send("ann"), send("bob")])]);
    rig.tools.take_seconds(8);
    let run = start(rig, json!({"permission": "auto"})).await;
    rig.pass(1).await;
    rig.stop().await;
    assert_eq!(rig.tools.called(), ["send"]);

    rig.start().await;
    assert_eq!(standing(&rig.finished(&run).await), "succeeded");
    assert_eq!(rig.tools.called(), ["send", "send"]);
    assert!(!rig.events(&run).await.contains(&Event::Resumed));
}

async fn an_unsafe_call_that_outlasts_a_shutdowns_grace_is_in_doubt(rig: &mut Rig) {
    rig.model.queue([one(send("ann"))]);
    rig.tools.take_seconds(100);
    let run = start(rig, json!({"permission": "auto"})).await;
    rig.pass(1).await;
    rig.stop().await;
    rig.start().await;
    assert_eq!(standing(&rig.waiting(&run).await), "waiting in_doubt");
    assert_eq!(rig.tools.called(), ["send"]);
}

async fn a_resumed_run_keeps_the_definition_that_it_began_with(rig: &mut Rig) {
    rig.model.take_seconds(10);
    let plan = rig.create(json!({"instructions": "The old work."})).await;
    let run = rig.run_now(&plan).await;
    rig.pass(1).await;
    rig.update(&plan, json!({"instructions": "The new work.", "model": "large"})).await.unwrap();
    rig.restart().await;
    assert_eq!(rig.finished(&run).await.run.plan_revision, 1);
    let [first, again] = &rig.model.seen()[..] else { unreachable!() };
    assert_eq!((&again.model, &again.messages), (&first.model, &first.messages));
}
