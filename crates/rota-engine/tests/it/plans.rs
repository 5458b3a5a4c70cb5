//! Saving, editing, finding and listing plans.

use rota_api::ops::{CreatePlan, ListPlans, ViewPlan, ViewRun};
use rota_api::{Code, Identity};
use rota_core::plan::{PlanState, TargetKind};
use rota_testkit::on_both_databases;
use rota_testkit::rig::{Rig, says};
use serde_json::json;

on_both_databases!(
    a_setting_that_would_do_nothing_is_refused,
    every_fault_is_reported_at_once_and_nothing_is_stored,
    an_update_merges_and_says_what_changed,
    zero_and_empty_are_literal_where_they_are_valid,
    a_model_is_told_that_its_zero_was_left_out,
    a_new_schedule_restarts_a_plan_that_max_runs_ended,
    an_end_beside_a_phrase_is_the_same_request_later,
    a_twin_is_warned_of,
    lists_are_in_slot_order_filtered_and_paged,
    a_plan_is_found_by_id_prefix_or_unambiguous_name,
    long_output_is_read_in_pages,
);

async fn a_setting_that_would_do_nothing_is_refused(rig: &mut Rig) {
    for (fields, field) in [
        (json!({"run_as": "script", "effort": "low"}), "effort"),
        (json!({"run_as": "script", "tools": ["box__*"]}), "tools"),
        (json!({"run_as": "script", "target_kind": "own_thread"}), "target_kind"),
        (json!({"run_as": "script", "policy": {"max_rounds": 3}}), "policy.max_rounds"),
        (json!({"run_as": "notify", "policy": {"verify": "true"}}), "policy.verify"),
        (json!({"tools": ["nobody__*"]}), "tools"),
        (json!({"tools": ["read"]}), "tools"),
        (json!({"tools": ["rota__teleport"]}), "tools"),
        (json!({"tools": ["rota__write_file"], "permission": "read-only"}), "tools"),
        (json!({"policy": {"network": true}}), "policy.network"),
        (json!({"policy": {"worktree": true}}), "policy.worktree"),
        (json!({"policy": {"timeout": 30}}), "policy.timeout"),
        (json!({"model": "large", "policy": {"run_usd": 1}}), "policy.run_usd"),
        (
            json!({"when": "daily at 03:00", "policy": {"active_hours": "08:00-22:00"}}),
            "policy.active_hours",
        ),
        (json!({"policy": {"max_runs": 0}}), "policy.max_runs"),
        (json!({"chat_id": "c1"}), "chat_id"),
        (json!({"clear": ["model"]}), "clear"),
        (json!({"name": "n".repeat(201)}), "name"),
        (json!({"instructions": "i".repeat(48 * 1024 + 1)}), "instructions"),
    ] {
        let refusal = rig.ask(Rig::creation(fields.clone())).await.unwrap_err();
        let named: Vec<_> = refusal.fields.iter().map(|fault| fault.field.as_str()).collect();
        assert_eq!((refusal.code, named), (Code::InvalidRequest, vec![field]), "{refusal}");
    }
}

async fn every_fault_is_reported_at_once_and_nothing_is_stored(rig: &mut Rig) {
    let fields = json!({"when": "SECRET", "permission": "SECRET", "deliver": ["SECRET"], "model": "SECRET", "SECRET": 1});
    let refusal = rig.ask(Rig::creation(fields)).await.unwrap_err();
    let mut named: Vec<_> = refusal.fields.iter().map(|fault| fault.field.as_str()).collect();
    named.sort_unstable();
    assert_eq!(named, ["arguments", "deliver", "model", "permission", "when"]);
    assert!(!refusal.message.contains("SECRET"));
    assert!(rig.ask(ListPlans::default()).await.unwrap().plans.is_empty());
}

async fn an_update_merges_and_says_what_changed(rig: &mut Rig) {
    let schedule = json!({"kind": "daily", "at": "09:00", "end_at": "2028-01-01T00:00:00Z"});
    let plan =
        rig.create(json!({"schedule": schedule, "policy": {"retries": 1, "max_runs": 5}})).await;
    for (fields, changed, revision) in [
        (json!({"policy": {"timeout": "5m"}, "name": null}), vec!["policy.timeout"], 2),
        (json!({"policy": {"timeout": "300s"}, "schedule": schedule}), vec![], 2),
        (json!({"clear": ["max_runs", "end_at"]}), vec!["schedule", "policy.max_runs"], 3),
        (json!({"run_as": "script"}), vec!["run_as", "provider", "model", "policy.retries"], 4),
    ] {
        let reply = rig.update(&plan, fields.clone()).await.unwrap();
        assert_eq!(reply.changed, changed, "{fields}");
        assert_eq!(reply.plan.summary.revision, revision);
    }
    assert_eq!(rig.plan(&plan).await.plan.policy.timeout.to_string(), "5m");
    let both = rig.update(&plan, json!({"deliver": [], "clear": ["deliver"]})).await.unwrap_err();
    assert_eq!(both.fields[0].field, "clear");
}

async fn zero_and_empty_are_literal_where_they_are_valid(rig: &mut Rig) {
    rig.configure(|settings| settings.default_deliver = vec!["sink".into()]);
    let policy = json!({"retries": 0, "run_usd": 0, "max_rounds": "", "timeout": "", "jitter": 0});
    let fields = json!({"tools": [], "deliver": [], "model": "", "policy": policy});
    let plan = rig.ask(Rig::creation(fields)).await.unwrap().plan;
    assert!(plan.tools.is_empty() && plan.deliver.is_empty());
    assert_eq!(
        (plan.policy.retries, plan.policy.max_rounds, plan.policy.jitter),
        (Some(0), 50, None)
    );
    assert_eq!(plan.policy.run_usd.map(|usd| usd.nanos()), Some(0));

    let filler = rig.ask(Rig::creation(json!({"deliver": ["null"]}))).await.unwrap().plan;
    assert_eq!(filler.deliver, ["sink"]);
}

async fn a_model_is_told_that_its_zero_was_left_out(rig: &mut Rig) {
    let creation = Rig::creation(json!({"policy": {"max_runs": 0}}));
    let reply = rig.ask_as(Identity::LocalAgent, creation).await.unwrap();
    assert_eq!(reply.plan.policy.max_runs, None);
    assert!(reply.warnings.iter().any(|it| it.contains("max_runs cannot be 0")), "{reply:#?}");
}

async fn a_new_schedule_restarts_a_plan_that_max_runs_ended(rig: &mut Rig) {
    let plan = rig.create(json!({"when": "every 1m", "policy": {"max_runs": 2}})).await;
    rig.pass(600).await;
    let only_an_end = json!({"schedule": {"end_at": "2099-01-01"}});
    assert!(rig.update(&plan, only_an_end).await.unwrap().plan.summary.ended);
    assert!(!rig.update(&plan, json!({"when": "every 2m"})).await.unwrap().plan.summary.ended);
    rig.pass(600).await;
    assert_eq!((rig.runs(&plan).await.len(), rig.plan(&plan).await.plan.summary.ended), (4, true));
}

async fn an_end_beside_a_phrase_is_the_same_request_later(rig: &mut Rig) {
    let fields = json!({"when": "every 90m", "schedule": {"end_at": "2099-01-01"}});
    let creation = CreatePlan { request_id: Some("a".into()), ..Rig::creation(fields.clone()) };
    let plan = rig.ask(creation.clone()).await.unwrap().plan.summary.plan_id;
    rig.pass(60).await;
    assert!(rig.ask(creation).await.unwrap().replayed);
    assert!(rig.update(&plan, fields).await.unwrap().changed.is_empty());
}

async fn a_twin_is_warned_of(rig: &mut Rig) {
    let hourly = |text| json!({"when": "every hour", "run_as": "notify", "instructions": text});
    let first = rig.create(hourly("Stretch")).await;
    rig.pass(7).await;
    let twin = rig.ask(Rig::creation(hourly("Stretch"))).await.unwrap();
    assert!(twin.warnings[0].contains(first.as_str()));
    assert_eq!(rig.ask(Rig::creation(hourly("Drink"))).await.unwrap().warnings, [""; 0]);
}

async fn lists_are_in_slot_order_filtered_and_paged(rig: &mut Rig) {
    rig.create(json!({"name": "Paused 100%", "enabled": false})).await;
    rig.create(json!({"name": "later", "when": "in 2 hours", "target_kind": "own_thread"})).await;
    rig.create(json!({"name": "Ärger", "when": "in 1 hour"})).await;
    rig.create(json!({"name": "ended", "when": "now", "run_as": "notify"})).await;
    rig.pass(1).await;

    let all = ListPlans::default;
    for (filter, expected) in [
        (ListPlans { ended: Some(false), ..all() }, vec!["Ärger", "later", "Paused 100%"]),
        (ListPlans { ended: Some(true), ..all() }, vec!["ended"]),
        (ListPlans { state: Some(PlanState::Paused), ..all() }, vec!["Paused 100%"]),
        (ListPlans { name: Some("äR".into()), ..all() }, vec!["Ärger"]),
        (ListPlans { name: Some("%".into()), ..all() }, vec!["Paused 100%"]),
        (ListPlans { target_kind: Some(TargetKind::OwnThread), ..all() }, vec!["later"]),
    ] {
        let (mut names, mut cursor) = (Vec::new(), None);
        loop {
            let page =
                rig.ask(ListPlans { cursor, limit: Some(1), ..filter.clone() }).await.unwrap();
            names.extend(page.plans.into_iter().map(|plan| plan.name));
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        assert_eq!(names, expected, "{filter:?}");
    }
    for bad in
        [ListPlans { limit: Some(51), ..all() }, ListPlans { cursor: Some("x".into()), ..all() }]
    {
        assert_eq!(rig.ask(bad).await.unwrap_err().code, Code::InvalidRequest);
    }
}

async fn a_plan_is_found_by_id_prefix_or_unambiguous_name(rig: &mut Rig) {
    let plan = rig.create(json!({"name": "Morning news"})).await;
    let find = async |given: &str| {
        let reply = rig.ask(ViewPlan { plan: given.into() }).await;
        reply.map(|reply| reply.plan.summary.plan_id).map_err(|error| error.code)
    };
    for given in [plan.as_str(), plan.short(), "morning NEWS"] {
        assert_eq!(find(given).await, Ok(plan.clone()));
    }
    assert_eq!(find(&plan.as_str()[..2]).await, Err(Code::NotFound));
    rig.create(json!({"name": "Morning news"})).await;
    assert_eq!(find("Morning news").await, Err(Code::InvalidRequest));
}

async fn long_output_is_read_in_pages(rig: &mut Rig) {
    let long = "né😀".repeat(50);
    rig.model.queue([says(&long)]);
    let run = rig.run_plan(json!({})).await.run.run_id.to_string();
    let (mut read, mut cursor) = (String::new(), None);
    loop {
        let page =
            rig.ask(ViewRun { run: run.clone(), cursor, max_bytes: Some(33) }).await.unwrap();
        read += &page.run.output.unwrap();
        cursor = page.next_cursor;
        if cursor.is_none() {
            break;
        }
    }
    assert_eq!(read, long);
}
