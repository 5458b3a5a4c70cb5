//! Running by hand, pausing, deleting, suspending and editing, as they bear on slots.

use rota_api::Code;
use rota_api::ops::{CancelRun, DeletePlan, Inbox, RunNow};
use rota_core::plan::{PlanState, Suspension};
use rota_core::run::{NoticeKind, Status, TriggerKind};
use rota_store::params;
use rota_testkit::on_both_databases;
use rota_testkit::rig::Rig;
use serde_json::json;

use crate::slots::{at, history, next_due, wake_at};

on_both_databases!(
    run_now_works_on_any_plan_and_changes_nothing_in_it,
    run_now_is_refused_while_a_run_is_unfinished,
    a_bound_plans_earlier_input_never_blocks_its_next,
    pause_and_delete_stop_new_runs_and_name_the_one_that_goes_on,
    a_paused_plan_does_not_catch_up_on_resume,
    a_failing_plan_is_suspended_and_told_once,
    a_run_is_told_its_time_its_slot_and_the_last_success,
    a_broken_plan_is_suspended_and_stops_no_other,
    a_new_zone_alone_moves_the_rule_or_is_refused,
);

async fn run_now_works_on_any_plan_and_changes_nothing_in_it(rig: &mut Rig) {
    let ended = rig.create(json!({"when": "in 1 second"})).await;
    let paused = rig.create(json!({"when": "hourly", "enabled": false})).await;
    let policy = json!({"active_hours": "20:00-22:00", "max_runs": 1});
    let inactive = rig.create(json!({"when": "hourly", "policy": policy})).await;
    rig.pass(2).await;
    for (plan, state) in
        [(ended, PlanState::Ended), (paused, PlanState::Paused), (inactive, PlanState::Active)]
    {
        let before = rig.plan(&plan).await.plan;
        let run = rig.finished(&rig.run_now(&plan).await).await.run;
        assert_eq!((run.status, run.trigger), (Status::Succeeded, TriggerKind::Manual));
        let mut after = rig.plan(&plan).await.plan;
        after.summary.latest_run.clone_from(&before.summary.latest_run);
        assert_eq!((after.summary.state, &after), (state, &before));
    }
}

async fn run_now_is_refused_while_a_run_is_unfinished(rig: &mut Rig) {
    rig.model.take_seconds(5);
    let plan = rig.create(json!({"policy": {"overlap": "allow"}})).await;
    let run = rig.run_now(&plan).await;
    let again = RunNow { plan: plan.to_string(), ..RunNow::default() };
    let refusal = rig.ask(again.clone()).await.unwrap_err();
    assert_eq!(refusal.code, Code::RunInProgress);
    assert!(refusal.message.contains(run.as_str()));
    assert!(!rig.plan(&plan).await.plan.summary.can_run_now);
    rig.finished(&run).await;
    assert!(rig.ask(again).await.unwrap().accepted);
}

async fn a_bound_plans_earlier_input_never_blocks_its_next(rig: &mut Rig) {
    let thread = rig.run_plan(json!({})).await.run.thread_id;
    let bound = rig.create(json!({"target_kind": "binding", "target_binding_id": thread})).await;
    rig.model.take_seconds(5);
    for run in [rig.run_now(&bound).await, rig.run_now(&bound).await] {
        assert_eq!(rig.finished(&run).await.run.status, Status::Succeeded);
    }
}

async fn pause_and_delete_stop_new_runs_and_name_the_one_that_goes_on(rig: &mut Rig) {
    rig.model.take_seconds(200);
    let fields = json!({"when": "* * * * *", "policy": {"overlap": "queue"}});
    let (paused, deleted) = (rig.create(fields.clone()).await, rig.create(fields).await);
    rig.pass(130).await;
    let pause = rig.update(&paused, json!({"enabled": false})).await.unwrap();
    let delete = DeletePlan { plan: deleted.to_string(), ..DeletePlan::default() };
    let delete = rig.ask(delete).await.unwrap();
    assert!(pause.warnings.concat().contains(pause.running_run_ids[0].as_str()));
    assert!(delete.warnings.concat().contains(delete.running_run_ids[0].as_str()));

    let run = delete.running_run_ids[0].to_string();
    rig.ask(CancelRun { run, request_id: None }).await.unwrap();
    rig.pass(200).await;
    assert_eq!(
        history(rig, &paused).await,
        ["01-04 08:01 succeeded", "01-04 08:02 skipped paused"]
    );
    assert_eq!(
        history(rig, &deleted).await,
        ["01-04 08:01 cancelled", "01-04 08:02 skipped deleted"]
    );
}

async fn a_paused_plan_does_not_catch_up_on_resume(rig: &mut Rig) {
    let plan = rig.create(json!({"when": "0 * * * *", "policy": {"missed": "all"}})).await;
    rig.update(&plan, json!({"enabled": false})).await.unwrap();
    wake_at(rig, "2027-01-04T12:30:00").await;
    rig.update(&plan, json!({"enabled": true})).await.unwrap();
    rig.pass(2).await;
    assert_eq!(rig.runs(&plan).await, []);
    assert_eq!(next_due(rig, &plan).await, Some(at("2027-01-04T13:00:00")));
}

async fn a_failing_plan_is_suspended_and_told_once(rig: &mut Rig) {
    let policy = json!({"suspend_after_failures": 2, "overlap": "allow", "deliver_on": "never"});
    let script = "sleep 25; exit 3";
    let fields =
        json!({"when": "every 10s", "run_as": "script", "instructions": script, "policy": policy});
    let plan = rig.create(fields).await;
    rig.pass(100).await;
    rig.restart().await;
    rig.pass(20).await;
    let seen = rig.plan(&plan).await.plan.summary;
    assert_eq!(
        (seen.state, seen.suspended_reason, seen.enabled, seen.ended, seen.next_due_at),
        (PlanState::Suspended, Some(Suspension::Failures), true, false, None)
    );
    assert_eq!(rig.runs(&plan).await.len(), 4);
    assert_eq!(rig.channel.texts("plan.suspended").len(), 1);

    let resumed = rig.update(&plan, json!({"enabled": true})).await.unwrap().plan.summary;
    assert_eq!((resumed.state, resumed.suspended_reason), (PlanState::Active, None));
}

async fn a_run_is_told_its_time_its_slot_and_the_last_success(rig: &mut Rig) {
    let (when, zone) = ("daily at 18:00", "Asia/Tokyo");
    rig.create(json!({"when": when, "timezone": zone})).await;
    let script =
        json!({"when": when, "timezone": zone, "run_as": "script", "instructions": "echo"});
    rig.create(script).await;
    wake_at(rig, "2027-01-04T09:00:00").await;
    wake_at(rig, "2027-01-05T16:00:00").await;

    let seen = rig.model.seen();
    assert!(seen[0].system.contains("Last succeeded: never"));
    for fact in [
        "Now: Wednesday 2027-01-06T01:00:0",
        "(Asia/Tokyo)",
        "Slot: 2027-01-05T18:00:00+09:00",
        "Last succeeded: 2027-01-04T18:00:0",
    ] {
        assert!(seen[1].system.contains(fact), "{fact} is not in {}", seen[1].system);
    }
    let env = &rig.sandbox.jobs()[1].env;
    assert_eq!((&*env["TZ"], &*env["ROTA_DUE_AT"]), (zone, "2027-01-05T18:00:00+09:00"));
    assert!(env["ROTA_NOW"].starts_with("2027-01-06T01:00"));
    assert!(env["ROTA_LAST_SUCCESS_AT"].starts_with("2027-01-04T18:00"));
}

async fn a_broken_plan_is_suspended_and_stops_no_other(rig: &mut Rig) {
    let damage = [
        "UPDATE plan_revisions SET spec = REPLACE(spec, 'UTC', 'Lost/Zone') WHERE plan_id = $1",
        "UPDATE plan_revisions SET spec = '{' WHERE plan_id = $1",
        "UPDATE runs SET triggered_by = 'unknown' WHERE plan_id = $1",
    ];
    rig.model.take_seconds(1000);
    for sql in damage {
        let plan = rig.create(json!({"when": "every 1m", "policy": {"overlap": "replace"}})).await;
        if sql.contains("runs") {
            rig.run_now(&plan).await;
            rig.pass(1).await;
        }
        rig.store().write(move |tx| tx.execute(sql, params![plan])).await.unwrap();
    }
    let sound = rig.create(json!({"when": "*/2 * * * *", "run_as": "notify"})).await;
    rig.pass(130).await;
    assert_eq!(history(rig, &sound).await, ["01-04 08:02 succeeded"]);
    let inbox = rig.ask(Inbox::default()).await.unwrap().items;
    let told = |kind| inbox.iter().filter(move |item| item.kind == kind);
    assert_eq!(told(NoticeKind::PlanSuspended).count(), 2);
    // The third plan is sound, so only its damaged run fails.
    let failed = told(NoticeKind::RunFinished).filter(|item| item.status == Some(Status::Failed));
    assert_eq!(failed.count(), 1);
    // The checker of promises reads every run.
    let repair = "UPDATE runs SET triggered_by = 'manual' WHERE triggered_by = 'unknown'";
    rig.store().write(move |tx| tx.execute(repair, &[])).await.unwrap();
}

async fn a_new_zone_alone_moves_the_rule_or_is_refused(rig: &mut Rig) {
    let zone = "America/New_York";
    for when in [
        "daily at 09:00",
        "mondays at 09:00",
        "0 9 * * *",
        "first monday at 09:00",
        "every other monday at 09:00",
        "FREQ=DAILY;BYHOUR=9;BYMINUTE=0",
        "FREQ=DAILY;BYHOUR=9;BYMINUTE=0;COUNT=3",
    ] {
        let plan = rig.create(json!({"when": when})).await;
        let moved = rig.update(&plan, json!({"timezone": zone})).await.unwrap().plan.summary;
        assert_eq!(moved.next_due_at, Some(at("2027-01-04T14:00:00")), "{when}");
    }
    for when in [
        "tomorrow at 09:00",
        "every 6 hours starting at 09:00",
        "DTSTART;TZID=Europe/Berlin:20270105T090000 RRULE:FREQ=DAILY",
        "DTSTART:20270105T090000Z RRULE:FREQ=DAILY",
    ] {
        let plan = rig.create(json!({"when": when})).await;
        let refusal = rig.update(&plan, json!({"timezone": zone})).await.unwrap_err();
        assert_eq!(refusal.fields[0].field, "timezone", "{when}");
        let both = rig.update(&plan, json!({"timezone": zone, "when": when})).await.unwrap();
        assert_eq!(both.plan.summary.timezone, zone);
    }
}
