//! The deadline, the limits and cancelling.

use rota_testkit::on_both_databases;

use super::*;

on_both_databases!(
    one_deadline_covers_model_and_tools,
    the_deadline_counts_executing_time_on_both_sides_of_a_wait,
    rounds_calls_and_bytes_are_counted_over_the_whole_run,
    cancelling_stops_a_model_call_at_once,
    cancelling_stops_an_unsafe_call_and_says_that_it_may_have_happened,
    replacing_a_run_in_an_unsafe_call_is_not_silent,
    a_cancelled_wait_can_no_longer_be_approved,
);

async fn one_deadline_covers_model_and_tools(rig: &mut Rig) {
    rig.model.answer_by(|_| one(read()));
    rig.model.take_seconds(20);
    rig.tools.take_seconds(20);
    for timeout in [50, 70] {
        let run = rig.run_plan(json!({"policy": {"timeout": format!("{timeout}s")}})).await;
        assert_eq!((standing(&run), seconds_taken(&run)), ("failed timeout".into(), timeout));
    }
}

async fn the_deadline_counts_executing_time_on_both_sides_of_a_wait(rig: &mut Rig) {
    rig.model.queue([one(send("ann"))]);
    rig.model.take_seconds(40);
    let run = start(rig, json!({"policy": {"timeout": "60s"}})).await;
    rig.waiting(&run).await;
    rig.pass(100).await;
    rig.restart().await;
    decide(rig, &run, APPROVE).await.unwrap();
    rig.pass(19).await;
    assert_eq!(standing(&rig.run(&run).await), "running");
    rig.pass(2).await;
    assert_eq!(standing(&rig.run(&run).await), "failed timeout");
}

async fn rounds_calls_and_bytes_are_counted_over_the_whole_run(rig: &mut Rig) {
    rig.model.answer_by(|_| calls([read(), read()]));
    rig.tools.take_seconds(10);
    // Each result, "read done", is nine bytes.
    for (setting, limit, made) in
        [("max_rounds", 3, 6), ("max_tool_calls", 5, 4), ("max_result_bytes", 36, 5)]
    {
        let before = rig.tools.called().len();
        let run = start(rig, json!({"policy": {setting: limit}})).await;
        rig.pass(15).await;
        rig.stop().await;
        rig.start().await;
        let run = rig.finished(&run).await;
        assert_eq!(standing(&run), "failed limit");
        assert_says(run.error.unwrap(), setting);
        assert_eq!(rig.tools.called().len() - before, made, "{setting}");
    }
}

async fn cancelling_stops_a_model_call_at_once(rig: &mut Rig) {
    rig.model.take_seconds(100);
    let run = start(rig, json!({})).await;
    rig.pass(5).await;
    cancel(rig, &run).await;
    let run = rig.finished(&run).await;
    assert_eq!((standing(&run), seconds_taken(&run)), ("cancelled".into(), 5));
}

async fn cancelling_stops_an_unsafe_call_and_says_that_it_may_have_happened(rig: &mut Rig) {
    rig.model.queue([calls([send("ann"), send("bob")])]);
    rig.tools.take_seconds(100);
    let run = start(rig, json!({"permission": "auto"})).await;
    rig.pass(5).await;
    cancel(rig, &run).await;
    let run = rig.finished(&run).await;
    assert_eq!((standing(&run), seconds_taken(&run)), ("cancelled".into(), 5));
    assert_says(&rig.channel.texts("run.finished")[0], "may have taken effect");
    rig.pass(200).await;
    assert_eq!(rig.tools.called(), ["send"]);
}

async fn replacing_a_run_in_an_unsafe_call_is_not_silent(rig: &mut Rig) {
    rig.model.queue([one(send("ann"))]);
    rig.tools.take_seconds(100);
    let policy = json!({"overlap": "replace"});
    rig.create(json!({"when": "every 1 minute", "permission": "auto", "policy": policy})).await;
    rig.pass(125).await;
    assert_says(rig.channel.texts("run.finished").concat(), "may have taken effect");
}

async fn a_cancelled_wait_can_no_longer_be_approved(rig: &mut Rig) {
    rig.model.queue([one(send("ann"))]);
    let run = start(rig, json!({})).await;
    rig.waiting(&run).await;
    cancel(rig, &run).await;
    assert_eq!(decide(rig, &run, APPROVE).await.unwrap_err().code, rota_api::Code::NotWaiting);
    assert_eq!((standing(&rig.run(&run).await), rig.tools.called()), ("cancelled".into(), vec![]));
}
