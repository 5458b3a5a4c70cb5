//! By default a run waits for a fault to pass, and runs share what they learn of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use rota_core::plan::PlanState;
use rota_core::ports::{Clock, ModelFaultKind as Kind};
use rota_core::run::Status;
use rota_testkit::on_both_databases;
use rota_testkit::rig::{RateLimit, Seen, fault, says};

use super::*;

on_both_databases!(
    a_run_waits_out_an_outage_without_a_worker,
    one_probe_serves_every_waiting_run_and_people_hear_once,
    the_next_slot_takes_the_place_of_a_waiting_run,
    a_plan_that_wants_every_slot_runs_them_all_afterwards,
    an_outage_ends_a_run_at_max_late_and_suspends_no_plan,
    a_run_that_was_approved_late_still_waits,
    a_required_server_is_waited_for,
    a_call_that_never_reached_its_server_is_made_when_that_is_back,
    a_rate_limit_holds_back_every_run,
    a_fallback_is_tried_first_and_either_model_ends_the_wait,
    a_silent_provider_costs_the_run_none_of_its_time,
    a_silent_or_retired_model_gives_way_to_the_fallback,
    a_fallback_that_is_out_of_use_does_not_end_the_wait_for_the_plans_model,
    a_request_that_always_fails_holds_up_no_other_and_ends,
    a_request_that_always_fails_ends_although_no_other_run_calls_its_model,
    a_long_outage_fails_its_checks_too_and_is_waited_out,
    a_server_that_the_plan_has_used_is_waited_for_although_only_a_wildcard_reaches_it,
    a_used_up_quota_is_told_of_once_for_all_runs,
    a_safe_call_that_its_server_dropped_is_made_again_but_not_for_ever,
    a_silent_provider_stops_no_script,
    choosing_another_model_frees_a_waiting_run,
    events_wait_for_a_refused_key_to_be_mended,
    a_timeout_in_silence_or_an_agent_without_its_server_suspends_no_plan,
);

/// Has the models that `is_hit` picks answer 503 for this long.
fn outage_of(rig: &Rig, seconds: i64, is_hit: fn(&Seen) -> bool) {
    let (clock, end) = (rig.clock.clone(), rig.clock.now().as_second() + seconds);
    rig.model.answer_by(move |seen| match clock.now().as_second() {
        now if now < end && is_hit(seen) => fault(Kind::Busy, None),
        _ => says("Done."),
    });
}

fn outage(rig: &Rig, seconds: i64) {
    outage_of(rig, seconds, |_| true);
}

async fn standings(rig: &Rig, plan: &rota_core::base::PlanId) -> Vec<String> {
    let mut all = Vec::new();
    for run in rig.runs(plan).await {
        all.push(standing(&rig.run(&run.run_id).await));
    }
    all
}

async fn a_run_waits_out_an_outage_without_a_worker(rig: &mut Rig) {
    rig.configure(|settings| settings.max_concurrent_runs = 1);
    outage(rig, 60);
    let run = start(rig, json!({"policy": {"timeout": "10s"}})).await;
    let waiting = rig.waiting(&run).await;
    assert_eq!(standing(&waiting), "waiting outage");
    let awaited = rota_core::display::awaited(&waiting.waiting_for.unwrap().cause);
    assert_eq!(awaited, "for mock/small to come back");
    let script = rig.run_plan(json!({"run_as": "script", "instructions": "echo hi"})).await;
    assert_eq!((standing(&script), seconds_taken(&script)), ("succeeded".into(), 0));

    rig.restart().await;
    let run = rig.finished(&run).await;
    assert_eq!((standing(&run), seconds_taken(&run)), ("succeeded".into(), 70));
    assert_eq!(rig.channel.attempts().len(), 2, "a short outage is no news");
}

async fn one_probe_serves_every_waiting_run_and_people_hear_once(rig: &mut Rig) {
    for round in 1..=2 {
        outage(rig, 600);
        let (calls_before, mut runs) = (rig.model.seen().len(), Vec::new());
        for _ in 0..20 {
            runs.push(start(rig, json!({})).await);
        }
        rig.pass(290).await;
        assert_eq!(rig.channel.texts("service.outage").len(), round - 1);
        rig.restart().await;
        rig.pass(309).await;
        let calls = rig.model.seen().len() - calls_before;
        assert!(calls <= 20 + 4 + 600 / 30, "{calls} calls");
        let told = rig.channel.texts("service.outage");
        assert_eq!(told.len(), round);
        assert_says(&told[round - 1], "no answer from mock/small since 2027-01-04T08:");

        rig.pass(32).await;
        for run in &runs {
            assert_eq!(standing(&rig.run(run).await), "succeeded");
        }
    }
    assert_eq!(rig.channel.texts("run.waiting").len(), 0);
}

async fn the_next_slot_takes_the_place_of_a_waiting_run(rig: &mut Rig) {
    outage(rig, 790);
    let policy = json!({"max_runs": 2, "suspend_after_failures": 1});
    let fields = json!({"when": "* * * * *", "target_kind": "own_thread", "policy": policy});
    let plan = rig.create(fields).await;
    rig.pass(1000).await;

    let all = standings(rig, &plan).await;
    assert_eq!(all[..12], ["skipped replaced"; 12]);
    assert_eq!(all[12..], ["succeeded"; 2]);
    assert_eq!(rig.model.seen().last().unwrap().messages.len(), 3, "one earlier turn");
    assert_eq!(rig.channel.texts("service.outage").len(), 1);
    assert_eq!(rig.channel.texts("run.finished"), ["Done."; 2]);
}

async fn a_plan_that_wants_every_slot_runs_them_all_afterwards(rig: &mut Rig) {
    outage(rig, 200);
    let plan = rig.create(json!({"when": "* * * * *", "policy": {"missed": "all"}})).await;
    rig.pass(290).await;
    assert_eq!(standings(rig, &plan).await, ["succeeded"; 4]);
}

async fn an_outage_ends_a_run_at_max_late_and_suspends_no_plan(rig: &mut Rig) {
    outage(rig, DAY);
    for policy in [json!({"max_late": "90s"}), json!({"retries": 1})] {
        let mut fields = json!({"when": "every 2 minutes", "policy": policy});
        fields["policy"]["suspend_after_failures"] = 1.into();
        let plan = rig.create(fields).await;
        rig.pass(350).await;
        assert_eq!(standings(rig, &plan).await, ["failed provider"; 2], "{policy}");
        let first = rig.run(&rig.runs(&plan).await[0].run_id).await;
        assert_eq!(seconds_taken(&first), if policy["retries"] == 1 { 1 } else { 90 });
        assert_eq!(rig.plan(&plan).await.plan.summary.state, PlanState::Active);
        rig.update(&plan, json!({"enabled": false})).await.unwrap();
    }
}

async fn a_run_that_was_approved_late_still_waits(rig: &mut Rig) {
    rig.model.queue([one(send("ann"))]);
    let run = start(rig, json!({"policy": {"max_late": "10m"}})).await;
    rig.waiting(&run).await;
    rig.clock.jump(3600);
    outage(rig, 120);
    decide(rig, &run, APPROVE).await.unwrap();
    assert_eq!(standing(&rig.finished(&run).await), "succeeded");
}

async fn a_required_server_is_waited_for(rig: &mut Rig) {
    rig.tools.set_away(true);
    let run = start(rig, json!({"tools": ["box__*"]})).await;
    let counting = rig.run_plan(json!({"tools": ["box__*"], "policy": {"retries": 1}})).await;
    assert_eq!(standing(&counting), "failed tools_unavailable");
    rig.pass(400).await;
    assert_eq!(
        (standing(&rig.run(&run).await), rig.model.seen().len()),
        ("waiting outage".into(), 0)
    );
    let told = rig.channel.texts("service.outage");
    assert!(told.len() == 1 && told[0].contains("the MCP server box"), "{told:?}");

    rig.tools.set_away(false);
    rig.pass(31).await;
    assert_eq!(standing(&rig.run(&run).await), "succeeded");
    assert_eq!(rig.store().read(|tx| tx.count("SELECT COUNT(*) FROM gates", &[])).await, Ok(0));
}

async fn a_call_that_never_reached_its_server_is_made_when_that_is_back(rig: &mut Rig) {
    rig.model.queue([one(send("ann"))]);
    rig.model.take_seconds(2);
    let policy = json!({"max_tool_calls": 1});
    let run = start(rig, json!({"permission": "auto", "policy": policy})).await;
    rig.pass(1).await;
    rig.tools.set_away(true);
    rig.pass(30).await;
    rig.restart().await;
    rig.tools.set_away(false);
    assert_eq!(standing(&rig.finished(&run).await), "succeeded");
    assert_eq!((rig.tools.called(), results(rig)), (vec!["send".into()], vec!["send done".into()]));
}

async fn a_rate_limit_holds_back_every_run(rig: &mut Rig) {
    let (limit, clock) = (RateLimit::new(10, 2), rig.clock.clone());
    rig.model.answer_by(move |_| limit.refusal(clock.now()).unwrap_or_else(|| says("Done.")));
    for _ in 0..200 {
        rig.create(json!({"when": "2027-01-04 08:01"})).await;
    }
    rig.pass(60 + 60).await;
    assert_eq!(rig.channel.texts("run.finished"), ["Done."; 200]);
    let refused = rig.model.seen().len() - 200;
    assert!(refused <= 45, "{refused} calls were refused");
}

async fn a_fallback_is_tried_first_and_either_model_ends_the_wait(rig: &mut Rig) {
    let fields = json!({"model": "large", "policy": {"fallbacks": ["mock/small"]}});
    outage_of(rig, DAY, |seen| seen.model == "large");
    for (seconds, calls) in [(13, 5), (1, 7), (0, 8)] {
        let run = rig.run_plan(fields.clone()).await;
        assert_eq!(run.run.served_by.model.as_deref(), Some("small"));
        assert_eq!((seconds_taken(&run), rig.model.seen().len()), (seconds, calls));
    }
    let small: fn(&Seen) -> bool = |seen| seen.model == "small";
    for (is_still_hit, serves) in [(small, "large"), (|seen| seen.model == "large", "small")] {
        outage(rig, DAY);
        let run = start(rig, fields.clone()).await;
        rig.pass(100).await;
        assert_eq!(standing(&rig.run(&run).await), "waiting outage");
        outage_of(rig, DAY, is_still_hit);
        rig.pass(31).await;
        let run = rig.run(&run).await.run;
        assert_eq!((run.status, run.served_by.model.as_deref()), (Status::Succeeded, Some(serves)));
    }
}

async fn a_silent_provider_costs_the_run_none_of_its_time(rig: &mut Rig) {
    rig.model.queue([(); 5].map(|()| fault(Kind::Silent, None)));
    let run = start(rig, json!({})).await;
    rig.pass(3000).await;
    let run = rig.run(&run).await;
    assert_eq!(standing(&run), "succeeded");
    assert_eq!(run.run.usage.presumed_usd, rota_core::base::Usd::ZERO);
}

async fn a_silent_or_retired_model_gives_way_to_the_fallback(rig: &mut Rig) {
    for (kind, seconds) in [(Kind::UnknownModel, 0), (Kind::Silent, 30)] {
        rig.model.queue([fault(kind, None)]);
        let policy = json!({"fallbacks": ["mock/small"], "timeout": "1m"});
        let run = rig.run_plan(json!({"model": "large", "policy": policy})).await;
        assert_eq!((standing(&run), seconds_taken(&run)), ("succeeded".into(), seconds));
        assert_eq!(run.run.served_by.model.as_deref(), Some("small"));
    }
    rig.model.queue([fault(Kind::UnknownModel, None)]);
    assert_eq!(standing(&rig.run_plan(json!({})).await), "failed provider");
}

async fn a_fallback_that_is_out_of_use_does_not_end_the_wait_for_the_plans_model(rig: &mut Rig) {
    let fields = json!({"policy": {"fallbacks": ["mock/large"]}});
    for kind in [Kind::UnknownModel, Kind::Auth, Kind::Rejected] {
        let failures = Arc::new(AtomicU32::new(0));
        rig.model.answer_by(move |seen| match &*seen.model {
            "large" => fault(kind, None),
            _ if failures.fetch_add(1, Ordering::Relaxed) < 6 => fault(Kind::Busy, None),
            _ => says("Done."),
        });
        assert_eq!(standing(&rig.run_plan(fields.clone()).await), "succeeded", "{kind:?}");
    }
    // The plan's own model is not down here, so there is nothing to wait for.
    rig.model.queue([says(""), says(""), fault(Kind::Auth, None)]);
    assert_eq!(standing(&rig.run_plan(fields).await), "failed auth");
}

async fn a_request_that_always_fails_holds_up_no_other_and_ends(rig: &mut Rig) {
    outage_of(rig, DAY, |seen| seen.mentions("cursed"));
    let healthy = rig.create(json!({"when": "every 20 seconds"})).await;
    let run = rig.run_plan(json!({"instructions": "cursed"})).await;
    assert_eq!(standing(&run), "failed provider");
    assert_says(run.error.unwrap(), "while it served others");
    rig.pass(2).await;
    let all = standings(rig, &healthy).await;
    assert!(all.len() > 5 && all.iter().all(|it| it == "succeeded"), "{all:?}");
}

async fn a_request_that_always_fails_ends_although_no_other_run_calls_its_model(rig: &mut Rig) {
    outage_of(rig, DAY, |seen| seen.mentions("cursed"));
    let plan = crate::triggers::hook(rig, json!({})).await;
    let first = crate::triggers::send(rig, &plan, "a", "cursed").await.unwrap().run_id;
    crate::triggers::send(rig, &plan, "b", "harmless").await.unwrap();
    rig.pass(25 * 60).await;
    assert_eq!(standings(rig, &plan).await, ["failed provider", "succeeded"]);
    assert_says(rig.run(&first).await.error.unwrap(), "answers a tiny one");
    let checks = rig.model.seen().into_iter().filter(|seen| seen.mentions("Reply with OK"));
    let checks: Vec<_> = checks.map(|seen| (seen.tools.len(), seen.messages.len())).collect();
    assert_eq!(checks, [(0, 1); 2]);
}

async fn a_long_outage_fails_its_checks_too_and_is_waited_out(rig: &mut Rig) {
    outage(rig, 3600);
    let run = start(rig, json!({})).await;
    rig.pass(3600 + 31).await;
    let run = rig.run(&run).await;
    assert_eq!((standing(&run), run.output.as_deref()), ("succeeded".into(), Some("Done.")));
    assert!(rig.model.seen().iter().any(|seen| seen.mentions("Reply with OK")));
}

async fn a_server_that_the_plan_has_used_is_waited_for_although_only_a_wildcard_reaches_it(
    rig: &mut Rig,
) {
    let (user, other) = (rig.create(json!({})).await, rig.create(json!({})).await);
    rig.model.queue([one(read())]);
    rig.finished(&rig.run_now(&user).await).await;
    rig.finished(&rig.run_now(&user).await).await;
    rig.tools.set_away(true);
    let naming = start(rig, json!({"instructions": "Look in the Box."})).await;
    assert_eq!(standing(&rig.waiting(&naming).await), "waiting outage");
    assert_eq!(standing(&rig.finished(&rig.run_now(&other).await).await), "succeeded");
    let run = rig.run_now(&user).await;
    assert_eq!(standing(&rig.waiting(&run).await), "waiting outage");
    rig.tools.set_away(false);
    assert_eq!(standing(&rig.finished(&run).await), "succeeded");
    assert!(rig.model.seen().last().unwrap().tools.contains(&"box__read".into()));
}

async fn a_used_up_quota_is_told_of_once_for_all_runs(rig: &mut Rig) {
    rig.model.answer_by(|_| fault(Kind::Quota, None));
    for _ in 0..5 {
        assert_eq!(standing(&rig.waiting(&start(rig, json!({})).await).await), "waiting quota");
    }
    rig.pass(1000).await;
    assert_eq!(rig.channel.texts("run.waiting").len(), 1);
}

async fn a_timeout_in_silence_or_an_agent_without_its_server_suspends_no_plan(rig: &mut Rig) {
    let blocked = one(("rota__finish", json!({"status": "blocked", "message": "No tools."})));
    rig.tools.set_away(true);
    for (answer, outcome) in
        [(fault(Kind::Silent, None), "failed timeout"), (blocked, "failed blocked")]
    {
        rig.model.answer_by(move |_| answer.clone());
        let policy = json!({"timeout": "20s", "suspend_after_failures": 1});
        let plan = rig.create(json!({"when": "every 1 minute", "policy": policy})).await;
        rig.pass(160).await;
        assert_eq!(standings(rig, &plan).await, [outcome; 2]);
        rig.update(&plan, json!({"enabled": false})).await.unwrap();
    }
}

async fn a_safe_call_that_its_server_dropped_is_made_again_but_not_for_ever(rig: &mut Rig) {
    let dropped = || Err(ToolFault::Dropped("it answered 503".into()));
    for (drops, result) in [(4, "read done"), (6, "The call got no result: it answered 503")] {
        rig.model.queue([one(read())]);
        rig.tools.queue(std::iter::repeat_with(dropped).take(drops));
        assert_eq!(standing(&rig.run_plan(json!({})).await), "succeeded");
        assert_eq!(results(rig), [result]);
    }
    rig.model.queue([one(send("ann"))]);
    rig.tools.queue([dropped()]);
    let run = start(rig, json!({"permission": "auto"})).await;
    assert_eq!(standing(&rig.waiting(&run).await), "waiting in_doubt");
}

async fn a_silent_provider_stops_no_script(rig: &mut Rig) {
    rig.model.queue([(); 30].map(|()| fault(Kind::Silent, None)));
    for _ in 0..40 {
        rig.create(json!({"when": "in 1 second"})).await;
    }
    let script = json!({"when": "every 10 seconds", "run_as": "script", "instructions": "echo -"});
    let script = rig.create(script).await;
    rig.pass(65).await;
    assert_eq!(standings(rig, &script).await, ["succeeded"; 6]);
    // The silence is given two minutes, and a waiting run is looked at within another half.
    rig.pass(90).await;
    let texts = rig.channel.texts("run.finished");
    assert_eq!(texts.iter().filter(|text| *text == "Done.").count(), 40);
}

async fn choosing_another_model_frees_a_waiting_run(rig: &mut Rig) {
    outage_of(rig, DAY, |seen| seen.model == "small");
    let plan = rig.create(json!({})).await;
    let run = rig.run_now(&plan).await;
    rig.waiting(&run).await;
    rig.update(&plan, json!({"model": "large"})).await.unwrap();
    rig.pass(1).await;
    let run = rig.run(&run).await.run;
    assert_eq!((run.status, run.served_by.model.as_deref()), (Status::Succeeded, Some("large")));
}

async fn events_wait_for_a_refused_key_to_be_mended(rig: &mut Rig) {
    rig.model.answer_by(|_| fault(Kind::Auth, None));
    let plan = crate::triggers::hook(rig, json!({})).await;
    for id in ["a", "b", "c"] {
        crate::triggers::send(rig, &plan, id, "").await.unwrap();
    }
    // Between two of its tries.
    rig.pass(630).await;
    assert_eq!(standings(rig, &plan).await, ["waiting auth", "queued", "queued"]);
    assert_eq!(rig.channel.texts("run.waiting").len(), 1);
    outage(rig, 0);
    rig.pass(61).await;
    assert_eq!(standings(rig, &plan).await, ["succeeded"; 3]);
}
