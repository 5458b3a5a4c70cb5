//! An unsafe call that was sent and got no result.

use rota_api::Code;
use rota_testkit::on_both_databases;

use super::*;

on_both_databases!(
    a_person_is_told_and_the_model_is_not,
    a_call_that_happened_is_not_made_again,
    a_retry_sends_the_call_once_more_and_only_once,
    abandoning_ends_the_run_uncertain,
    a_doubt_that_nobody_resolves_ends_the_run_uncertain,
    a_call_that_the_deadline_cuts_off_is_in_doubt_and_can_go_on,
    a_command_that_rota_ends_at_the_deadline_is_a_timeout,
    a_call_that_was_never_sent_or_is_safe_to_repeat_is_only_an_error,
);

/// A run whose call to Ann is in doubt, with one to Bob still to make.
async fn in_doubt(rig: &Rig) -> RunId {
    rig.model.queue([calls([send("ann"), send("bob")])]);
    rig.tools.queue([lost()]);
    let run = start(rig, json!({"permission": "auto"})).await;
    assert_eq!(standing(&rig.waiting(&run).await), "waiting in_doubt");
    run
}

fn recipients(rig: &Rig) -> Vec<Value> {
    rig.tools.ledger().into_iter().map(|(_, arguments, _)| arguments["to"].clone()).collect()
}

async fn a_person_is_told_and_the_model_is_not(rig: &mut Rig) {
    let run = in_doubt(rig).await;
    rig.restart().await;
    rig.pass(60).await;
    let told = rig.channel.texts("run.waiting");
    assert_eq!((told.len(), rig.model.seen().len()), (1, 1));
    assert_says(&told[0], r#"box__send {"to":"ann"}"#);
    assert_says(&told[0], &format!("rota resolve {}", run.short()));
    assert_eq!(decide(rig, &run, APPROVE).await.unwrap_err().code, Code::NotWaiting);
    assert_eq!(recipients(rig), ["ann"]);
}

async fn a_call_that_happened_is_not_made_again(rig: &mut Rig) {
    let run = in_doubt(rig).await;
    decide(rig, &run, Decision::Happened).await.unwrap();
    assert_eq!(standing(&rig.finished(&run).await), "succeeded");
    assert_eq!(recipients(rig), ["ann", "bob"]);
    assert_says(&results(rig)[0], "took effect");
}

async fn a_retry_sends_the_call_once_more_and_only_once(rig: &mut Rig) {
    let run = in_doubt(rig).await;
    rig.tools.queue([lost()]);
    decide(rig, &run, Decision::Retry).await.unwrap();
    assert_eq!(standing(&rig.waiting(&run).await), "waiting in_doubt");
    decide(rig, &run, Decision::Retry).await.unwrap();
    assert_eq!(standing(&rig.finished(&run).await), "succeeded");
    assert_eq!(recipients(rig), ["ann", "ann", "ann", "bob"]);
}

async fn abandoning_ends_the_run_uncertain(rig: &mut Rig) {
    let run = in_doubt(rig).await;
    decide(rig, &run, Decision::Abandon).await.unwrap();
    assert_eq!(standing(&rig.finished(&run).await), "uncertain in_doubt");
    assert_eq!(recipients(rig), ["ann"]);
}

async fn a_doubt_that_nobody_resolves_ends_the_run_uncertain(rig: &mut Rig) {
    let run = in_doubt(rig).await;
    rig.clock.jump(DAY);
    assert_eq!(standing(&rig.finished(&run).await), "uncertain in_doubt");
    assert_says(&rig.channel.texts("run.finished")[0], "nobody resolved it");
    assert_eq!(recipients(rig), ["ann"]);
}

async fn a_call_that_the_deadline_cuts_off_is_in_doubt_and_can_go_on(rig: &mut Rig) {
    rig.tools.take_seconds(100);
    rig.model.queue([one(send("ann"))]);
    let run = start(rig, json!({"permission": "auto", "policy": {"timeout": "30s"}})).await;
    assert_eq!(standing(&rig.waiting(&run).await), "waiting in_doubt");
    decide(rig, &run, Decision::Happened).await.unwrap();
    assert_eq!(standing(&rig.finished(&run).await), "succeeded");
    assert_eq!(rig.tools.called().len(), 1);
}

async fn a_command_that_rota_ends_at_the_deadline_is_a_timeout(rig: &mut Rig) {
    let command = ("rota__run_command", json!({"command": "sleep 100"}));
    rig.model.queue([calls([command, send("ann")])]);
    let plan = rig.create(json!({"permission": "auto", "policy": {"timeout": "30s"}})).await;
    let run = rig.finished(&rig.run_now(&plan).await).await;
    assert_eq!((standing(&run).as_str(), seconds_taken(&run)), ("failed timeout", 30));
    assert_eq!((rig.tools.called().len(), rig.sandbox.jobs().len()), (0, 1));
    assert_eq!(standing(&rig.finished(&rig.run_now(&plan).await).await), "succeeded");
}

async fn a_call_that_was_never_sent_or_is_safe_to_repeat_is_only_an_error(rig: &mut Rig) {
    rig.model.queue([calls([send("ann"), read(), ("box__put", json!({}))])]);
    rig.tools.queue([Err(ToolFault::NotSent("it is down".into())), lost(), lost()]);
    assert_eq!(standing(&rig.run_plan(json!({"permission": "auto"})).await), "succeeded");
    assert_eq!(results(rig).iter().filter(|it| it.contains("got no result")).count(), 3);
}
