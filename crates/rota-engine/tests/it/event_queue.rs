//! By default every event runs, one at a time and in order.

use rota_api::Code;
use rota_core::base::PlanId;
use rota_core::plan::{Overlap, PlanState};
use rota_core::run::{Reason, Status};
use rota_store::params;
use rota_testkit::on_both_databases;
use rota_testkit::rig::Rig;
use serde_json::json;

use crate::triggers::{after, hook, script, send};

on_both_databases!(
    a_burst_runs_one_at_a_time_and_in_order,
    a_slow_dependent_runs_for_every_end_of_its_upstream,
    a_full_plan_refuses_and_tells_its_owner_once,
    accepted_events_outlast_a_pause_and_a_suspension,
    an_event_that_waits_past_max_late_is_told_of,
    the_defaults_follow_the_kind_of_rule_and_a_choice_stays,
    a_stored_plan_that_skips_events_is_told_of_once,
);

fn inputs(rig: &Rig) -> Vec<String> {
    rig.sandbox.jobs().into_iter().map(|job| job.stdin).collect()
}

async fn send_all(rig: &Rig, plan: &PlanId, bodies: &[&str]) {
    for body in bodies {
        assert!(send(rig, plan, body, body).await.unwrap().accepted, "{body}");
    }
}

async fn a_burst_runs_one_at_a_time_and_in_order(rig: &mut Rig) {
    let plan = hook(rig, script("sleep 2; cat", json!({}))).await;
    send_all(rig, &plan, &["a", "b", "c", "d", "e", "f"]).await;
    rig.pass(13).await;
    let runs = rig.runs(&plan).await;
    assert_eq!(inputs(rig), ["a", "b", "c", "d", "e", "f"]);
    assert!(runs.iter().all(|run| run.status == Status::Succeeded));
    assert!(runs.windows(2).all(|pair| pair[0].finished_at <= pair[1].started_at));
}

async fn a_slow_dependent_runs_for_every_end_of_its_upstream(rig: &mut Rig) {
    let fields = json!({"when": "every 1 second", "run_as": "notify", "policy": {"max_runs": 5}});
    let mut dependent = after(&rig.create(fields).await, "succeeded");
    dependent["instructions"] = "sleep 10; cat".into();
    let dependent = rig.create(dependent).await;
    rig.pass(60).await;
    let statuses: Vec<_> = rig.runs(&dependent).await.iter().map(|run| run.status).collect();
    assert_eq!(statuses, [Status::Succeeded; 5]);
}

async fn a_full_plan_refuses_and_tells_its_owner_once(rig: &mut Rig) {
    let plan = hook(rig, script("sleep 600", json!({}))).await;
    send_all(rig, &plan, &["running", "first"]).await;
    rig.pass(1).await;
    let copy =
        "WITH RECURSIVE more (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM more WHERE n < 9998)
        INSERT INTO runs (seq, run_id, plan_id, plan_name, project, triggered_by, rehearsal, due_at,
          missed_count, steers, ready_at, plan_revision, status, input_tokens, cached_tokens,
          output_tokens, epoch, executed, events)
        SELECT seq + n, 'copy' || n, plan_id, plan_name, project, triggered_by, 0, due_at, 0, 0,
          ready_at, 1, status, 0, 0, 0, 0, 0, 0 FROM more, runs WHERE seq = 2";
    rig.store().write(|tx| tx.execute(copy, &[])).await.unwrap();

    send_all(rig, &plan, &["the ten thousandth"]).await;
    for id in ["over", "further over"] {
        let refusal = send(rig, &plan, id, "").await.unwrap_err();
        assert_eq!(refusal.code, Code::RateLimited);
        assert!(refusal.message.contains("10000 events"), "{refusal}");
    }
    rig.pass(1).await;
    let told = rig.channel.texts("plan.events_skipped");
    assert!(told.len() == 1 && told[0].contains("10000 events waiting"), "{told:?}");

    let drop = "DELETE FROM runs WHERE run_id LIKE 'copy%'";
    rig.store().write(|tx| tx.execute(drop, &[])).await.unwrap();
    assert!(!send(rig, &plan, "over", "").await.unwrap().replayed);
}

async fn accepted_events_outlast_a_pause_and_a_suspension(rig: &mut Rig) {
    let plan = hook(rig, script("sleep 1; exit 3", json!({"suspend_after_failures": 1}))).await;
    send_all(rig, &plan, &["a", "b"]).await;
    rig.pass(200).await;
    assert_eq!(rig.plan(&plan).await.plan.summary.state, PlanState::Suspended);
    send_all(rig, &plan, &["c", "d"]).await;
    rig.pass(200).await;
    assert_eq!(inputs(rig), ["a"]);

    rig.update(&plan, json!({"instructions": "sleep 4; cat", "enabled": true})).await.unwrap();
    rig.pass(1).await;
    rig.update(&plan, json!({"enabled": false})).await.unwrap();
    assert_eq!(send(rig, &plan, "e", "e").await.unwrap().reason, Some(Reason::Paused));
    rig.pass(200).await;
    assert_eq!(inputs(rig), ["a", "b"]);

    rig.update(&plan, json!({"enabled": true})).await.unwrap();
    rig.pass(9).await;
    assert_eq!(inputs(rig), ["a", "b", "c", "d"]);
}

async fn an_event_that_waits_past_max_late_is_told_of(rig: &mut Rig) {
    let plan = hook(rig, script("sleep 10", json!({"max_late": "5s"}))).await;
    send_all(rig, &plan, &["a", "b", "c"]).await;
    rig.pass(20).await;
    let reasons: Vec<_> = rig.runs(&plan).await.iter().map(|run| run.reason).collect();
    assert_eq!(reasons[1..], [Some(Reason::Missed); 2]);
    let told = rig.channel.texts("plan.events_skipped");
    assert!(told.len() == 1 && told[0].contains("max_late, 5s"), "{told:?}");
}

async fn the_defaults_follow_the_kind_of_rule_and_a_choice_stays(rig: &mut Rig) {
    let plan = rig.create(json!({})).await;
    for (fields, overlap, max_late) in [
        (json!({"when": "webhook"}), Overlap::All, "7d"),
        (json!({"policy": {"overlap": "skip"}}), Overlap::Skip, "7d"),
        (json!({"name": "renamed"}), Overlap::Skip, "7d"),
        (json!({"clear": ["overlap"]}), Overlap::All, "7d"),
        (json!({"when": "daily at 9"}), Overlap::Skip, "24h"),
        (json!({"policy": {"overlap": "allow", "max_late": "1h"}}), Overlap::Allow, "1h"),
        (json!({"when": "webhook"}), Overlap::Allow, "1h"),
    ] {
        let policy = rig.update(&plan, fields.clone()).await.unwrap().plan.policy;
        assert_eq!(
            (policy.overlap, policy.max_late),
            (overlap, max_late.parse().unwrap()),
            "{fields}"
        );
    }
}

async fn a_stored_plan_that_skips_events_is_told_of_once(rig: &mut Rig) {
    for (name, overlap) in [("skipping", "skip"), ("allowing", "allow")] {
        let plan = hook(rig, json!({"name": name, "policy": {"overlap": overlap}})).await;
        let sql = "INSERT INTO unchecked_event_plans VALUES ($1)";
        rig.store().write(move |tx| tx.execute(sql, params![plan])).await.unwrap();
    }
    for _ in 0..2 {
        rig.restart().await;
        rig.pass(1).await;
        rig.clock.jump(2 * 24 * 3600);
    }
    let told = rig.channel.texts("plan.events_skipped");
    assert!(told.len() == 1 && told[0].starts_with("\"skipping\" skips any event"), "{told:?}");
}
