//! A record that cannot be read fails alone.

use rota_api::Code;
use rota_api::ops::{
    CancelRun, CreatePlan, DeletePlan, ListPlans, ListThreads, Overview, ViewUsage,
};
use rota_core::run::{DeliveryStatus, Status};
use rota_store::params;
use rota_testkit::on_both_databases;
use rota_testkit::rig::{Rig, calls};
use serde_json::json;

use crate::triggers::{hook, send};

on_both_databases!(
    a_damaged_plan_is_named_hides_no_other_and_can_be_deleted,
    a_damaged_run_or_journal_fails_that_run_alone,
    a_damaged_run_in_line_fails_alone,
    a_damaged_delivery_is_given_up_and_the_next_is_sent,
    a_damaged_receipt_refuses_only_its_own_repeat,
    a_damaged_gate_stops_no_run,
    a_damaged_waiting_run_fails_at_its_plans_next_slot_and_the_plan_goes_on,
    a_run_can_be_cancelled_after_its_plan_was_damaged,
    a_damaged_plan_that_misses_its_upstreams_end_is_reported_once,
);

async fn damage(rig: &Rig, sql: &'static str) {
    assert!(rig.store().write(|tx| tx.execute(sql, &[])).await.unwrap() > 0, "{sql}");
}

async fn a_damaged_run_or_journal_fails_that_run_alone(rig: &mut Rig) {
    rig.model.take_seconds(10);
    for sql in [
        "UPDATE events SET event = '{' WHERE position = 0 AND run_seq = (SELECT MAX(seq) FROM runs)",
        "UPDATE runs SET cancel = '{' WHERE seq = (SELECT MAX(seq) FROM runs)",
        "UPDATE runs SET status = 'waiting' WHERE seq = (SELECT MAX(seq) FROM runs)",
    ] {
        let whole = rig.run_now(&rig.create(json!({})).await).await;
        let damaged = rig.run_now(&rig.create(json!({})).await).await;
        rig.pass(1).await;
        damage(rig, sql).await;
        rig.restart().await;
        assert_eq!(rig.finished(&whole).await.run.status, Status::Succeeded, "{sql}");
        let damaged = rig.run(&damaged).await;
        assert_eq!(damaged.run.status, Status::Failed, "{sql}");
        assert!(damaged.error.unwrap().contains("cannot be read"), "{sql}");
    }
    assert_eq!(rig.channel.texts("run.finished").len(), 6);
    // The promises are read off every journal.
    damage(rig, r#"UPDATE events SET event = '{"type":"resumed"}' WHERE event = '{'"#).await;
}

async fn a_damaged_run_in_line_fails_alone(rig: &mut Rig) {
    rig.model.take_seconds(10);
    let plan = hook(rig, json!({})).await;
    for id in ["a", "b", "c"] {
        send(rig, &plan, id, "").await.unwrap();
    }
    damage(rig, "UPDATE runs SET hold = '{' WHERE seq = 2").await;
    rig.pass(30).await;
    let statuses: Vec<_> = rig.runs(&plan).await.into_iter().map(|run| run.status).collect();
    assert_eq!(statuses, [Status::Succeeded, Status::Failed, Status::Succeeded]);
}

async fn a_damaged_delivery_is_given_up_and_the_next_is_sent(rig: &mut Rig) {
    rig.channel.fail(2);
    let first = rig.run_plan(json!({})).await.run.run_id;
    let second = rig.run_plan(json!({})).await.run.run_id;
    damage(rig, "UPDATE deliveries SET body = '{' WHERE seq = 1").await;
    rig.pass(5).await;
    let given_up = rig.run(&first).await.deliveries.remove(0);
    assert_eq!(given_up.status, DeliveryStatus::Failed);
    assert!(given_up.error.unwrap().contains("damaged"));
    assert_eq!(rig.run(&second).await.deliveries[0].status, DeliveryStatus::Sent);
}

async fn a_damaged_receipt_refuses_only_its_own_repeat(rig: &mut Rig) {
    let create = |id: &str| CreatePlan { request_id: Some(id.into()), ..Rig::creation(json!({})) };
    rig.ask(create("a")).await.unwrap();
    damage(rig, "UPDATE receipts SET reply = '{'").await;
    assert_eq!(rig.ask(create("a")).await.unwrap_err().code, Code::InternalError);
    rig.ask(create("b")).await.unwrap();
    assert_eq!(rig.ask(ListPlans::default()).await.unwrap().plans.len(), 2);
}

async fn a_damaged_waiting_run_fails_at_its_plans_next_slot_and_the_plan_goes_on(rig: &mut Rig) {
    rig.model.queue([calls([("box__send", json!({"to": "ann"}))])]);
    let plan = rig.create(json!({"when": "every 10 seconds"})).await;
    rig.pass(11).await;
    damage(rig, "UPDATE runs SET wait = '{' WHERE status = 'waiting'").await;
    assert_eq!(rig.ask(ListPlans::default()).await.unwrap().plans.len(), 1);
    rig.pass(10).await;
    let statuses: Vec<_> = rig.runs(&plan).await.into_iter().map(|run| run.status).collect();
    assert_eq!(statuses, [Status::Failed, Status::Succeeded]);
}

async fn a_run_can_be_cancelled_after_its_plan_was_damaged(rig: &mut Rig) {
    rig.model.queue([calls([("box__send", json!({"to": "ann"}))])]);
    let plan = rig.create(json!({"when": "every 1 hour"})).await;
    rig.pass(3601).await;
    rig.update(&plan, json!({"name": "edited"})).await.unwrap();
    damage(rig, "UPDATE plan_revisions SET spec = '{' WHERE revision = 2").await;
    let run = rig.store().read(move |tx| tx.started_runs(&plan)).await.unwrap()[0].to_string();
    let cancelled = rig.ask(CancelRun { run, request_id: None }).await.unwrap();
    assert_eq!(cancelled.run.run.status, Status::Cancelled);
}

async fn a_damaged_plan_that_misses_its_upstreams_end_is_reported_once(rig: &mut Rig) {
    let upstream = rig.create(json!({})).await;
    rig.create(json!({"name": "second", "schedule": {"kind": "after", "plan_id": upstream}})).await;
    damage(rig, "UPDATE plan_revisions SET spec = '{' WHERE spec LIKE '%\"after\"%'").await;
    for _ in 0..2 {
        assert_eq!(rig.finished(&rig.run_now(&upstream).await).await.run.status, Status::Succeeded);
    }
    let sql = "SELECT COUNT(*) FROM notices WHERE kind = 'plan.suspended' AND plan_name = 'second'";
    assert_eq!(rig.store().read(|tx| tx.count(sql, &[])).await, Ok(1));
}

async fn a_damaged_gate_stops_no_run(rig: &mut Rig) {
    damage(rig, "INSERT INTO gates VALUES ('provider mock', '{')").await;
    assert_eq!(rig.run_plan(json!({})).await.run.status, Status::Succeeded);
}

async fn a_damaged_plan_is_named_hides_no_other_and_can_be_deleted(rig: &mut Rig) {
    let damaged = rig.create(json!({"name": "bad", "when": "2089-01-01 09:00"})).await;
    rig.finished(&rig.run_now(&damaged).await).await;
    for _ in 0..4 {
        rig.run_plan(json!({})).await;
    }
    let (sql, id) = ("UPDATE plan_revisions SET spec = '{' WHERE plan_id = $1", damaged.clone());
    rig.store().write(move |tx| tx.execute(sql, params![id])).await.unwrap();

    for limit in [1, 2, 50] {
        let (mut plans, mut warnings, mut cursor) = (0, Vec::new(), None);
        loop {
            let list = ListPlans { cursor, limit: Some(limit), ..ListPlans::default() };
            let page = rig.ask(list).await.unwrap();
            plans += page.plans.len();
            warnings.extend(page.warnings);
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        assert_eq!((plans, warnings.len()), (4, 1));
        assert!(warnings[0].contains(&format!("`rota rm {damaged}`")), "{warnings:?}");
    }
    assert_eq!(rig.ask(Overview {}).await.unwrap().lanes.len(), 4);
    assert_eq!(rig.ask(ListThreads::default()).await.unwrap().threads.len(), 4);
    rig.ask(ViewUsage { days: None }).await.unwrap();

    let delete = || DeletePlan { plan: damaged.to_string(), ..DeletePlan::default() };
    let refusal = rig.ask_as(rota_api::Identity::LocalAgent, delete()).await.unwrap_err();
    assert_eq!(refusal.code, Code::InternalError);
    rig.ask(delete()).await.unwrap();
    assert!(rig.ask(ListPlans::default()).await.unwrap().warnings.is_empty());
}
