//! Prechecks, verifiers and rehearsals.

use rota_api::ops::{Inbox, RunNow, ViewMemory};
use rota_api::{Code, Result};
use rota_core::base::PlanId;
use rota_core::plan::{Memory, PlanState};
use rota_core::ports::ModelFaultKind;
use rota_core::run::{Reason, RunDetail, Status};
use rota_core::settings::mask::Secrets;
use rota_testkit::on_both_databases;
use rota_testkit::rig::{Rig, calls, fault, says, usd};
use serde_json::json;

on_both_databases!(
    a_precheck_that_finds_nothing_costs_no_model_call_and_tells_nobody,
    a_prechecks_output_reaches_each_kind_of_run,
    a_precheck_that_breaks_or_is_denied_fails_the_run,
    a_model_is_shown_both_ends_of_a_huge_finding_and_people_are_told_so,
    a_precheck_that_works_again_says_so_and_its_next_failure_is_news,
    a_precheck_that_fails_now_and_then_does_not_suspend_its_plan,
    a_secret_in_a_prechecks_state_is_kept_and_not_shown,
    a_prechecks_state_is_saved_only_with_a_success,
    a_prechecks_state_outlasts_a_crash_without_a_second_precheck,
    a_run_is_green_only_if_its_verifier_passes,
    a_verifier_that_a_crash_cut_off_runs_again_and_the_work_does_not,
    a_rehearsal_makes_only_the_reads_and_leaves_only_its_cost,
    a_rehearsal_is_refused_where_effects_cannot_be_held_back,
);

async fn memory(rig: &Rig, plan: &PlanId) -> Memory {
    rig.ask(ViewMemory { plan: plan.to_string() }).await.unwrap().memory
}

fn outcome(run: &RunDetail) -> (Status, Option<Reason>) {
    (run.run.status, run.run.reason)
}

async fn rehearse(rig: &Rig, plan: &PlanId) -> Result<RunDetail> {
    let receipt =
        rig.ask(RunNow { plan: plan.to_string(), rehearse: true, ..RunNow::default() }).await?;
    Ok(rig.finished(&receipt.run_id).await)
}

async fn a_precheck_that_finds_nothing_costs_no_model_call_and_tells_nobody(rig: &mut Rig) {
    for precheck in ["exit 1", "echo no change; exit 1", "echo grep curl log; exit 1"] {
        let run = rig.run_plan(json!({"policy": {"precheck": precheck}})).await;
        assert_eq!(outcome(&run), (Status::Skipped, Some(Reason::Precheck)));
    }
    assert!(rig.model.seen().is_empty() && rig.channel.attempts().is_empty());
    assert!(rig.ask(Inbox::default()).await.unwrap().items.is_empty());
}

async fn a_prechecks_output_reaches_each_kind_of_run(rig: &mut Rig) {
    let policy = json!({"precheck": "echo 3 new; warn noise"});
    rig.run_plan(json!({"policy": policy})).await;
    assert!(
        rig.model.seen()[0].mentions(r"Do it.\n\n3 new") && !rig.model.seen()[0].mentions("noise")
    );
    rig.run_plan(json!({"run_as": "script", "instructions": "cat", "policy": policy})).await;
    rig.run_plan(json!({"run_as": "notify", "instructions": "Mail:", "policy": policy})).await;
    assert_eq!(rig.channel.texts("run.finished"), ["Done.", "3 new", "Mail:\n\n3 new"]);
}

async fn a_precheck_that_breaks_or_is_denied_fails_the_run(rig: &mut Rig) {
    for (precheck, told) in [
        ("warn no such feed; exit 2", "exit status 2.\nno such feed"),
        ("warn curl: (6) Could not resolve host; exit 1", "policy.network"),
        ("warn Error: connect ENETUNREACH; exit 1", "policy.network"),
        ("warn Traceback (most recent call last): KeyError; exit 1", "status 1.\nTraceback"),
        ("curl -s https://a.test; exit 1", "policy.network"),
        ("warn cat: log: Permission denied; exit 1", "send it to /dev/null"),
    ] {
        let run = rig.run_plan(json!({"policy": {"precheck": precheck}})).await;
        assert_eq!(outcome(&run), (Status::Failed, Some(Reason::Precheck)));
        assert!(rig.channel.texts("run.finished").pop().unwrap().contains(told), "{run:#?}");
    }
    assert!(rig.model.seen().is_empty());

    // With the network allowed, the same words are not the sandbox's doing.
    let policy = json!({"network": true, "precheck": "warn Failed to connect; exit 1"});
    let run = rig.run_plan(json!({"permission": "auto", "policy": policy})).await;
    assert_eq!(run.run.status, Status::Failed);
    assert!(!run.error.unwrap().contains("sandbox"));
}

async fn a_model_is_shown_both_ends_of_a_huge_finding_and_people_are_told_so(rig: &mut Rig) {
    rig.model.answer_by(|seen| match serde_json::to_string(&seen.messages).unwrap().len() {
        ..128_000 => says("Two errors."),
        _ => fault(ModelFaultKind::TooLong, None),
    });
    let run = rig.run_plan(json!({"policy": {"precheck": "print 40000"}})).await;
    assert_eq!(run.output.unwrap(), "Two errors.");

    let run =
        rig.run_plan(json!({"policy": {"precheck": "echo first; print 890000; echo last"}})).await;
    assert!(run.output.unwrap().starts_with("Two errors.\n\nThe precheck printed 870 KiB"));
    let seen = rig.model.seen().pop().unwrap();
    assert!(["first", "bytes are left out", "last"].iter().all(|part| seen.mentions(part)));
}

async fn a_precheck_that_works_again_says_so_and_its_next_failure_is_news(rig: &mut Rig) {
    let plan = rig.create(json!({"run_as": "script", "instructions": "exit 3"})).await;
    for (precheck, alerts, recoveries) in [
        ("warn no feed; exit 1", 1, 0),
        ("exit 1", 1, 1),
        ("warn no feed; exit 1", 2, 1),
        ("exit 1", 2, 2),
        ("exit 0", 3, 2),
        ("exit 1", 3, 2),
        ("exit 0", 3, 2),
    ] {
        rig.update(&plan, json!({"policy": {"precheck": precheck}})).await.unwrap();
        rig.finished(&rig.run_now(&plan).await).await;
        let heard = ["run.finished", "plan.recovered"].map(|kind| rig.channel.texts(kind).len());
        assert_eq!(heard, [alerts, recoveries], "{precheck}");
    }
}

async fn a_precheck_that_fails_now_and_then_does_not_suspend_its_plan(rig: &mut Rig) {
    let policy = json!({"suspend_after_failures": 2});
    let fields =
        json!({"when": "every 1m", "run_as": "script", "instructions": "exit 3", "policy": policy});
    let plan = rig.create(fields).await;
    rig.pass(5).await;
    for (precheck, state) in [
        ("exit 2", PlanState::Active),
        ("exit 1", PlanState::Active),
        ("exit 0", PlanState::Active),
        ("exit 1", PlanState::Active),
        ("exit 0", PlanState::Suspended),
    ] {
        rig.update(&plan, json!({"policy": {"precheck": precheck}})).await.unwrap();
        rig.pass(60).await;
        assert_eq!(rig.plan(&plan).await.plan.summary.state, state, "{precheck}");
    }
}

async fn a_secret_in_a_prechecks_state_is_kept_and_not_shown(rig: &mut Rig) {
    rig.configure(|settings| settings.secrets = Secrets::new(["sk-0123456789".to_owned()]));
    let precheck = "save key sk-0123456789; echo sk-01\x1b[31m234\x1b[0m56789";
    let fields =
        json!({"run_as": "script", "instructions": "cat", "policy": {"precheck": precheck}});
    let run = rig.run_plan(fields).await;
    assert_eq!(run.output.unwrap(), "[secret]");
    assert_eq!(memory(rig, &run.run.plan_id).await.precheck_state, "key [secret]");
    let stored = rig.store().read(move |tx| tx.memory(&run.run.plan_id)).await.unwrap();
    assert_eq!(stored.precheck_state, "key sk-0123456789");
}

async fn a_prechecks_state_is_saved_only_with_a_success(rig: &mut Rig) {
    let plan = rig.create(json!({})).await;
    rig.model.queue([says("Done."), fault(ModelFaultKind::Rejected, None)]);
    for (precheck, verify, status, state) in [
        ("save first", "exit 0", Status::Succeeded, "first"),
        ("save model fails", "exit 0", Status::Failed, "first"),
        ("save skipped; exit 1", "exit 0", Status::Skipped, "first"),
        ("save unproven", "exit 1", Status::Failed, "first"),
        ("exit 0", "exit 0", Status::Succeeded, "first"),
        ("save second", "exit 0", Status::Succeeded, "second"),
    ] {
        rig.update(&plan, json!({"policy": {"precheck": precheck, "verify": verify}}))
            .await
            .unwrap();
        let run = rig.finished(&rig.run_now(&plan).await).await;
        assert_eq!((run.run.status, &*memory(rig, &plan).await.precheck_state), (status, state));
    }
}

async fn a_prechecks_state_outlasts_a_crash_without_a_second_precheck(rig: &mut Rig) {
    rig.model.take_seconds(10);
    let plan = rig.create(json!({"policy": {"precheck": "save seen"}})).await;
    let run = rig.run_now(&plan).await;
    rig.pass(5).await;
    rig.restart().await;
    assert_eq!(memory(rig, &plan).await.precheck_state, "");
    rig.finished(&run).await;
    assert_eq!((&*memory(rig, &plan).await.precheck_state, rig.sandbox.jobs().len()), ("seen", 1));
}

async fn a_run_is_green_only_if_its_verifier_passes(rig: &mut Rig) {
    let proven = rig.run_plan(json!({"policy": {"verify": "echo ok"}})).await;
    assert_eq!((proven.run.status, proven.output.as_deref()), (Status::Succeeded, Some("Done.")));
    assert_eq!(rig.sandbox.jobs()[0].stdin, "Done.");

    let run = rig.run_plan(json!({"policy": {"verify": "echo 2 tests failed; exit 1"}})).await;
    assert_eq!(outcome(&run), (Status::Failed, Some(Reason::Verify)));
    assert_eq!(run.output.as_deref(), Some("Done."));
    assert!(rig.channel.texts("run.finished")[1].contains("exit status 1.\n2 tests failed"));
    assert_eq!(memory(rig, &run.run.plan_id).await, Memory::default());

    rig.model.queue([calls([("rota__finish", json!({"status": "nothing_new"}))])]);
    let silent = rig.run_plan(json!({"policy": {"verify": "exit 1"}})).await;
    assert_eq!(outcome(&silent), (Status::Failed, Some(Reason::Verify)));
    let slow = rig.run_plan(json!({"policy": {"verify": "sleep 99", "timeout": "1m"}})).await;
    assert_eq!(outcome(&slow), (Status::Failed, Some(Reason::Timeout)));
}

async fn a_verifier_that_a_crash_cut_off_runs_again_and_the_work_does_not(rig: &mut Rig) {
    let plan =
        json!({"run_as": "script", "instructions": "echo hi", "policy": {"verify": "sleep 9"}});
    let run = rig.run_now(&rig.create(plan).await).await;
    rig.pass(5).await;
    rig.restart().await;
    assert_eq!(rig.finished(&run).await.output.as_deref(), Some("hi"));
    let scripts: Vec<_> = rig.sandbox.jobs().into_iter().map(|job| job.script).collect();
    assert_eq!(scripts, ["echo hi", "sleep 9", "sleep 9"]);
}

async fn a_rehearsal_makes_only_the_reads_and_leaves_only_its_cost(rig: &mut Rig) {
    rig.model.queue([calls([
        ("box__read", json!({})),
        ("box__put", json!({})),
        ("box__send", json!({"to": "Ada"})),
        ("rota__run_command", json!({"command": "echo hi"})),
        ("rota__remember", json!({"notes": "Sent."})),
    ])]);
    let plan = rig.create(json!({"policy": {"precheck": "save seen", "verify": "exit 1"}})).await;
    let run = rehearse(rig, &plan).await.unwrap();

    assert_eq!((run.run.status, run.run.usage.cost_usd), (Status::Succeeded, Some(usd(0.0004))));
    assert_eq!(rig.tools.called(), ["read"]);
    let results = rig.model.seen()[1].results();
    assert_eq!(results.iter().filter(|told| told.contains("recorded and not made")).count(), 4);
    let [precheck] = &rig.sandbox.jobs()[..] else { panic!("only the precheck runs") };
    assert!(!precheck.confinement.as_ref().unwrap().writable);
    assert_eq!(memory(rig, &plan).await, Memory::default());
    assert!(rig.channel.attempts().is_empty());
    assert!(rig.ask(Inbox::default()).await.unwrap().items.is_empty());

    rig.finished(&rig.run_now(&plan).await).await;
    assert!(rig.model.seen()[2].system.contains("Last succeeded: never"));
}

async fn a_rehearsal_is_refused_where_effects_cannot_be_held_back(rig: &mut Rig) {
    for fields in [
        json!({"run_as": "script"}),
        json!({"permission": "auto", "policy": {"network": true, "precheck": "exit 0"}}),
        json!({"permission": "full", "policy": {"precheck": "exit 0"}}),
    ] {
        let refusal = rehearse(rig, &rig.create(fields).await).await.unwrap_err();
        assert_eq!(refusal.code, Code::InvalidRequest);
    }
    assert!(rig.sandbox.jobs().is_empty());
}
