//! Replies that are no result, and providers that fail.

use rota_core::conversation::{Message, Native, Reply};
use rota_core::ports::{ModelFaultKind as Kind, Stop};
use rota_testkit::on_both_databases;
use rota_testkit::rig::{fault, says};

use super::*;

on_both_databases!(
    truncated_refused_and_empty_replies_fail_with_their_own_reasons,
    a_nul_in_a_reply_or_a_result_does_not_break_the_run,
    passing_faults_are_retried_with_back_off_and_retry_after,
    a_retry_repeats_no_tool_call,
    a_provider_that_stays_down_fails_the_run,
    a_fallback_follows_the_retries_and_is_recorded_as_what_served,
    a_used_up_quota_is_waited_for_and_told_of_once,
    a_quota_that_outlasts_max_late_counts_as_no_failure,
    a_bad_key_fails_at_once_and_tells_someone,
    a_providers_own_blocks_go_back_unchanged_after_a_restart,
);

async fn truncated_refused_and_empty_replies_fail_with_their_own_reasons(rig: &mut Rig) {
    let stopped = |answer: Answer, stop| answer.map(|said| Completion { stop, ..said });
    for (answer, expected) in [
        (stopped(says("Half a"), Stop::Truncated), "failed truncated"),
        (stopped(one(send("ann")), Stop::Truncated), "failed truncated"),
        (stopped(says("No."), Stop::Refused), "failed refused"),
    ] {
        rig.model.queue([answer]);
        assert_eq!(standing(&rig.run_plan(json!({"permission": "auto"})).await), expected);
    }
    rig.model.queue([says(" \n"), says("")]);
    assert_eq!(standing(&rig.run_plan(json!({})).await), "failed empty_reply");
    assert_eq!((rig.model.seen().len(), rig.tools.called().len()), (5, 0));
    assert_eq!(rig.channel.texts("run.finished").len(), 4);
}

async fn a_nul_in_a_reply_or_a_result_does_not_break_the_run(rig: &mut Rig) {
    rig.model.queue([one(("box__read", json!({"a": "\0"}))), says("x\0y")]);
    rig.tools.queue([gives(ToolOutput::text("\0"))]);
    assert_eq!(standing(&rig.run_plan(json!({})).await), "succeeded");
    assert_eq!(results(rig), ["\0"]);
}

async fn passing_faults_are_retried_with_back_off_and_retry_after(rig: &mut Rig) {
    rig.model.queue([Kind::Unreachable, Kind::Busy, Kind::Interrupted].map(|k| fault(k, None)));
    let run = rig.run_plan(json!({})).await;
    assert_eq!((standing(&run), seconds_taken(&run)), ("succeeded".into(), 1 + 3 + 9));

    // Waiting to retry is no executing time.
    rig.model.queue([fault(Kind::Busy, Some(90))]);
    let run = rig.run_plan(json!({"policy": {"timeout": "10s"}})).await;
    assert_eq!((standing(&run), seconds_taken(&run)), ("succeeded".into(), 90));
    assert_eq!(rig.channel.texts("run.waiting").len(), 0);
}

async fn a_retry_repeats_no_tool_call(rig: &mut Rig) {
    rig.model.queue([one(send("ann")), fault(Kind::Busy, None)]);
    assert_eq!(standing(&rig.run_plan(json!({"permission": "auto"})).await), "succeeded");
    assert_eq!((rig.tools.called(), results(rig)), (vec!["send".into()], vec!["send done".into()]));
}

async fn a_provider_that_stays_down_fails_the_run(rig: &mut Rig) {
    rig.model.answer_by(|_| fault(Kind::Busy, None));
    let run = rig.run_plan(json!({"policy": {"retries": 2}})).await;
    assert_eq!((standing(&run), rig.model.seen().len()), ("failed provider".into(), 3));
    assert_says(run.error.unwrap(), "mock/small");
}

async fn a_fallback_follows_the_retries_and_is_recorded_as_what_served(rig: &mut Rig) {
    rig.model.answer_by(|seen| match (&*seen.model, seen.results().len()) {
        ("large", _) => fault(Kind::Busy, None),
        (_, 0) => one(read()),
        _ => says("Done."),
    });
    let policy = json!({"retries": 1, "fallbacks": ["mock/small"]});
    let run = rig.run_plan(json!({"model": "large", "effort": "high", "policy": policy})).await;

    let models: Vec<_> = rig.model.seen().into_iter().map(|seen| seen.model).collect();
    assert_eq!(models, ["large", "large", "small", "small"]);
    assert_eq!(standing(&run), "succeeded");
    assert_eq!((run.run.served_by.model, run.run.served_by.effort), (Some("small".into()), None));
}

async fn a_used_up_quota_is_waited_for_and_told_of_once(rig: &mut Rig) {
    rig.model.queue([fault(Kind::Quota, Some(3600)), fault(Kind::Quota, None)]);
    let run = start(rig, json!({"policy": {"retries": 0}})).await;
    assert_eq!(standing(&rig.waiting(&run).await), "waiting quota");
    rig.restart().await;
    rig.clock.jump(3590);
    rig.pass(5).await;
    assert_eq!(rig.model.seen().len(), 1);

    let run = rig.finished(&run).await;
    assert_eq!((standing(&run), seconds_taken(&run)), ("succeeded".into(), 3600 + 300));
    assert_eq!(rig.channel.texts("run.waiting").len(), 1);
}

async fn a_quota_that_outlasts_max_late_counts_as_no_failure(rig: &mut Rig) {
    rig.model.queue([one(read())]);
    rig.model.answer_by(|_| fault(Kind::Quota, Some(7200)));
    let policy = json!({"max_late": "1h", "suspend_after_failures": 1});
    let plan = rig.create(json!({"when": "every 1 minute", "policy": policy})).await;
    rig.pass(125).await;

    let runs = rig.runs(&plan).await;
    assert_eq!(standing(&rig.run(&runs[0].run_id).await), "failed quota");
    assert_eq!(standing(&rig.run(&runs[1].run_id).await), "skipped quota");
    assert_eq!(rig.plan(&plan).await.plan.summary.suspended_reason, None);
}

async fn a_bad_key_fails_at_once_and_tells_someone(rig: &mut Rig) {
    rig.model.queue([fault(Kind::Auth, None)]);
    let run = rig.run_plan(json!({"policy": {"fallbacks": ["mock/large"]}})).await;
    assert_eq!((standing(&run), rig.model.seen().len()), ("failed auth".into(), 1));
    assert_says(&rig.channel.texts("run.finished")[0], "failed. mock/small");
}

async fn a_providers_own_blocks_go_back_unchanged_after_a_restart(rig: &mut Rig) {
    let blocks = json!([{"type": "thinking", "signature": "c2ln", "thinking": "Hm."}]);
    let native = Some(Native { origin: "mock/small".into(), blocks });
    let mut said = one(send("ann")).unwrap();
    said.reply = Reply { native, ..said.reply };
    rig.model.queue([Ok(said.clone())]);
    let run = start(rig, json!({})).await;
    rig.waiting(&run).await;
    rig.restart().await;
    decide(rig, &run, APPROVE).await.unwrap();
    rig.finished(&run).await;
    let replayed = rig.model.seen()[1].messages[1].clone();
    assert_eq!(replayed, Message::Assistant(said.reply));
}
