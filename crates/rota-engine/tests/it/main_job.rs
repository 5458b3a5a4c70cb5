//! Each kind of run, from its slot to a person.

use rota_api::Code;
use rota_api::ops::{CreatePlan, DeletePlan, Inbox, ListPlans, UpdatePlan};
use rota_core::run::{DeliveryStatus, Status};
use rota_testkit::on_both_databases;
use rota_testkit::rig::{Outage, Rig, calls, object, says, usd};
use serde_json::json;

on_both_databases!(
    a_message_fires_on_its_slot_and_reaches_the_inbox_and_the_channel,
    an_agent_uses_its_model_effort_and_tools,
    a_script_delivers_what_it_printed,
    a_delivery_is_retried_under_one_id_across_a_restart,
    a_repeated_request_has_no_second_effect,
    a_stale_revision_is_refused_with_the_current_one,
    a_store_that_takes_no_writes_refuses_new_work_and_loses_none,
);

async fn a_message_fires_on_its_slot_and_reaches_the_inbox_and_the_channel(rig: &mut Rig) {
    let plan = rig
        .create(json!({"when": "in 1 minute", "run_as": "notify", "instructions": "Tea\u{1F375}"}))
        .await;
    rig.pass(59).await;
    assert_eq!(rig.runs(&plan).await, []);
    rig.pass(2).await;

    let runs = rig.runs(&plan).await;
    assert_eq!(runs.len(), 1);
    assert_eq!(runs[0].started_at, Some("2027-01-04T08:01:00Z".parse().unwrap()));
    assert_eq!(rig.channel.texts("run.finished"), ["Tea\u{1F375}"]);
    assert_eq!(rig.ask(Inbox::default()).await.unwrap().items[0].text, "Tea\u{1F375}");
    assert!(rig.plan(&plan).await.plan.summary.ended);
}

async fn an_agent_uses_its_model_effort_and_tools(rig: &mut Rig) {
    rig.model.queue([calls([("box__read", json!({}))]), says("All quiet.")]);
    let run =
        rig.run_plan(json!({"model": "large", "effort": "high", "service_tier": "flex"})).await;

    assert_eq!((run.run.status, run.output.as_deref()), (Status::Succeeded, Some("All quiet.")));
    let last = rig.model.seen().pop().unwrap();
    assert_eq!(last.results(), ["read done"]);
    assert_eq!(
        (&*last.model, last.effort.as_deref(), last.service_tier.as_deref()),
        ("large", Some("high"), Some("flex"))
    );
    assert_eq!((run.run.usage.input_tokens, run.run.usage.cost_usd), (200, None));
    assert_eq!(run.deliveries[0].status, DeliveryStatus::Sent);

    let priced = rig.run_plan(json!({})).await;
    assert_eq!(priced.run.usage.cost_usd, Some(usd(0.0002)));
}

async fn a_script_delivers_what_it_printed(rig: &mut Rig) {
    let run = rig
        .run_plan(json!({"run_as": "script", "instructions": "echo a; sleep 5; warn x; echo b"}))
        .await;
    assert_eq!(run.output.as_deref(), Some("ab"));
    assert_eq!(rig.channel.texts("run.finished"), ["ab"]);
}

async fn a_delivery_is_retried_under_one_id_across_a_restart(rig: &mut Rig) {
    rig.channel.fail(2);
    let run = rig.run_plan(json!({})).await;
    assert_eq!(run.deliveries[0].status, DeliveryStatus::Pending);
    rig.restart().await;
    rig.pass(30).await;

    let attempts = rig.channel.attempts();
    assert_eq!(attempts.len(), 3);
    assert!(attempts.iter().all(|attempt| *attempt == attempts[0]));
    assert_eq!(rig.run(&run.run.run_id).await.deliveries[0].status, DeliveryStatus::Sent);
    assert_eq!(rig.model.seen().len(), 1);
}

async fn a_repeated_request_has_no_second_effect(rig: &mut Rig) {
    let request = |fields| CreatePlan { request_id: Some("r1".into()), ..Rig::creation(fields) };
    let first = rig.ask(request(json!({"name": "a", "enabled": true}))).await.unwrap();
    rig.restart().await;
    let again = rig.ask(request(json!({"enabled": true, "name": "a"}))).await.unwrap();
    assert!(!first.replayed && again.replayed);
    assert_eq!(again.plan, first.plan);
    assert_eq!(
        rig.ask(request(json!({"name": "b"}))).await.unwrap_err().code,
        Code::RequestConflict
    );
    assert_eq!(rig.ask(ListPlans::default()).await.unwrap().plans.len(), 1);

    let delete =
        DeletePlan { plan: "a".into(), request_id: Some("r2".into()), expected_revision: Some(1) };
    assert!(!rig.ask(delete.clone()).await.unwrap().replayed);
    assert!(rig.ask(delete).await.unwrap().replayed);
}

async fn a_stale_revision_is_refused_with_the_current_one(rig: &mut Rig) {
    let plan = rig.create(json!({})).await;
    let rename = |id: &str, name| UpdatePlan {
        plan: plan.to_string(),
        request_id: Some(id.into()),
        expected_revision: Some(1),
        fields: object(json!({"name": name})),
    };
    assert_eq!(rig.ask(rename("r1", "new")).await.unwrap().changed, ["name"]);
    // The receipt is looked up before the revision that the request itself made.
    assert!(rig.ask(rename("r1", "new")).await.unwrap().replayed);
    let stale = rig.ask(rename("r2", "newer")).await.unwrap_err();
    assert_eq!((stale.code, stale.current_revision), (Code::RevisionConflict, Some(2)));
}

async fn a_store_that_takes_no_writes_refuses_new_work_and_loses_none(rig: &mut Rig) {
    rig.model.take_seconds(5);
    let run = rig.run_now(&rig.create(json!({})).await).await;
    let later = rig.create(json!({"when": "in 10 seconds", "run_as": "notify"})).await;
    rig.pass(1).await;
    rig.database.plan(Outage::Before(1));
    rig.pass(20).await;
    assert_eq!(rig.ask(Rig::creation(json!({}))).await.unwrap_err().code, Code::Unavailable);

    rig.database.restore();
    rig.pass(2).await;
    assert_eq!(rig.finished(&run).await.run.status, Status::Succeeded);
    assert_eq!(rig.model.seen().len(), 1);
    assert_eq!(rig.runs(&later).await[0].status, Status::Succeeded);
    assert_eq!(rig.ask(ListPlans::default()).await.unwrap().plans.len(), 2);
}
