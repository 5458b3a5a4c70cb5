//! What each policy makes of a slot.

use rota_api::Code;
use rota_api::ops::Backfill;
use rota_core::base::PlanId;
use rota_core::run::{Status, TriggerKind};
use rota_testkit::on_both_databases;
use rota_testkit::rig::Rig;
use serde_json::{Value, json};

use crate::slots::{at, history, next_due, wake_at};

on_both_databases!(
    overlap_skips_queues_allows_or_replaces,
    missed_slots_collapse_into_one_record,
    a_slot_older_than_max_late_is_skipped,
    a_run_that_waits_past_max_late_is_counted_as_missed,
    ten_years_of_seconds_are_one_record,
    a_one_off_that_does_not_run_is_told,
    skips_do_not_count_towards_max_runs,
    jitter_delays_the_start_and_keeps_the_slot,
    active_hours_are_those_of_the_plans_zone,
    a_queued_run_does_not_start_after_the_active_hours,
    max_runs_per_day_counts_the_plans_own_days,
    backfill_runs_in_order_what_has_not_run,
);

async fn plan(rig: &Rig, when: &str, policy: Value) -> PlanId {
    rig.create(json!({"when": when, "policy": policy})).await
}

async fn overlap_skips_queues_allows_or_replaces(rig: &mut Rig) {
    rig.model.take_seconds(200);
    let mut plans = Vec::new();
    for (overlap, outcomes) in [
        ("skip", ["running", "skipped overlap", "skipped overlap"]),
        ("queue", ["running", "queued", "skipped overlap"]),
        ("allow", ["running", "running", "running"]),
        ("replace", ["cancelled replaced", "cancelled replaced", "running"]),
    ] {
        plans.push((plan(rig, "* * * * *", json!({"overlap": overlap})).await, outcomes));
    }
    rig.pass(190).await;
    for (plan, outcomes) in &plans {
        let wanted = (1..).zip(outcomes).map(|(n, outcome)| format!("01-04 08:0{n} {outcome}"));
        assert_eq!(history(rig, plan).await, wanted.collect::<Vec<_>>());
    }
    rig.pass(80).await;
    let queued = rig.runs(&plans[1].0).await;
    assert_eq!(queued[0].status, Status::Succeeded);
    assert_eq!(queued[1].started_at, queued[0].finished_at);
}

async fn missed_slots_collapse_into_one_record(rig: &mut Rig) {
    let latest = plan(rig, "0 * * * *", json!({})).await;
    let all = plan(rig, "0 * * * *", json!({"missed": "all"})).await;
    let skip = plan(rig, "0 * * * *", json!({"missed": "skip"})).await;
    rig.model.take_seconds(5);
    wake_at(rig, "2027-01-04T11:30:00").await;
    rig.pass(20).await;

    assert_eq!(
        history(rig, &latest).await,
        ["01-04 09:00 skipped missed x2", "01-04 11:00 succeeded"]
    );
    assert_eq!(history(rig, &skip).await, ["01-04 09:00 skipped missed x3"]);
    assert_eq!(
        history(rig, &all).await,
        ["01-04 09:00 succeeded", "01-04 10:00 succeeded", "01-04 11:00 succeeded"]
    );
    assert!(rig.runs(&all).await.windows(2).all(|two| two[0].finished_at <= two[1].started_at));
    assert_eq!(rig.channel.texts("run.finished").len(), 4);

    wake_at(rig, "2027-01-04T12:00:50").await;
    assert_eq!(history(rig, &skip).await[1], "01-04 12:00 running");
}

async fn a_slot_older_than_max_late_is_skipped(rig: &mut Rig) {
    let all = plan(rig, "0 * * * *", json!({"missed": "all", "max_late": "1h"})).await;
    let latest = plan(rig, "0 * * * *", json!({"max_late": "10m"})).await;
    wake_at(rig, "2027-01-04T11:30:00").await;
    assert_eq!(
        history(rig, &all).await,
        ["01-04 09:00 skipped missed x2", "01-04 11:00 succeeded"]
    );
    assert_eq!(history(rig, &latest).await, ["01-04 09:00 skipped missed x3"]);
}

async fn a_run_that_waits_past_max_late_is_counted_as_missed(rig: &mut Rig) {
    rig.configure(|settings| settings.max_concurrent_runs = 1);
    rig.model.take_seconds(200);
    rig.run_now(&rig.create(json!({})).await).await;
    let late = plan(rig, "in 1 minute", json!({"max_late": "1m"})).await;
    rig.pass(210).await;
    assert_eq!(history(rig, &late).await, ["01-04 08:01 skipped missed x1"]);
}

async fn ten_years_of_seconds_are_one_record(rig: &mut Rig) {
    let mut plans = Vec::new();
    for when in ["* * * * * *", "every 1s", "FREQ=SECONDLY"] {
        plans.push(rig.create(json!({"when": when, "run_as": "notify"})).await);
    }
    rig.crash().await;
    let woke = at("2037-01-04T08:00:00");
    rig.clock.set_to(woke);
    rig.start().await;
    rig.pass(1).await;
    for plan in &plans {
        let runs = rig.runs(plan).await;
        assert_eq!(runs[0].missed_count, 3653 * 86_400 - 1);
        assert_eq!((runs[1].due_at, runs[1].status), (woke, Status::Succeeded));
    }
}

async fn a_one_off_that_does_not_run_is_told(rig: &mut Rig) {
    let policies = [json!({"max_late": "1h"}), json!({"active_hours": "08:00-22:00"})];
    for policy in policies {
        plan(rig, "at 21:00", policy).await;
    }
    plan(rig, "daily at 21:00", json!({"max_late": "1h"})).await;
    wake_at(rig, "2027-01-04T23:00:00").await;
    let told = rig.channel.texts("run.finished");
    assert_eq!(told.len(), 2, "{told:?}");
    assert!(told.iter().all(|text| text.contains("21:00") && text.contains("`rota run ")));
}

async fn skips_do_not_count_towards_max_runs(rig: &mut Rig) {
    rig.model.take_seconds(70);
    let overlapping = plan(rig, "* * * * *", json!({"max_runs": 2})).await;
    let checked = plan(rig, "* * * * *", json!({"max_runs": 1, "precheck": "exit 1"})).await;
    rig.pass(130).await;
    rig.update(&checked, json!({"policy": {"precheck": "exit 0"}})).await.unwrap();
    rig.pass(200).await;
    assert_eq!(
        history(rig, &overlapping).await,
        ["01-04 08:01 succeeded", "01-04 08:02 skipped overlap", "01-04 08:03 succeeded"]
    );
    assert_eq!(
        history(rig, &checked).await,
        ["01-04 08:01 skipped precheck", "01-04 08:02 skipped precheck", "01-04 08:03 succeeded"]
    );
    assert!(rig.plan(&overlapping).await.plan.summary.ended);
    assert!(rig.plan(&checked).await.plan.summary.ended);
}

async fn jitter_delays_the_start_and_keeps_the_slot(rig: &mut Rig) {
    let plan = plan(rig, "* * * * *", json!({"jitter": "30s", "max_runs": 8})).await;
    rig.pass(61).await;
    rig.restart().await;
    rig.pass(480).await;
    let runs = rig.runs(&plan).await;
    let delays = runs.iter().map(|run| run.started_at.unwrap().duration_since(run.due_at));
    let delays: Vec<_> = delays.map(|delay| delay.as_millis()).collect();
    assert_eq!(delays.len(), 8);
    assert!(runs.iter().all(|run| run.due_at.as_second() % 60 == 0));
    assert!(delays.iter().all(|delay| (0..=30_010).contains(delay)), "{delays:?}");
    assert!(delays.iter().any(|delay| *delay != delays[0]), "{delays:?}");
}

async fn active_hours_are_those_of_the_plans_zone(rig: &mut Rig) {
    let policy = json!({"active_hours": "08:00-22:00"});
    let fields = json!({"when": "0 * * * *", "timezone": "America/Los_Angeles", "policy": policy});
    let plan = rig.create(fields).await;
    assert_eq!(rig.plan(&plan).await.preview[0].local, "2027-01-04T08:00:00-08:00");
    for time in ["04T15", "04T16", "05T05", "05T06"] {
        wake_at(rig, &format!("2027-01-{time}:00:00")).await;
    }
    let mut history = history(rig, &plan).await;
    history.retain(|line| !line.contains("missed"));
    assert_eq!(
        history,
        [
            "01-04 15:00 skipped inactive_hours",
            "01-04 16:00 succeeded",
            "01-05 05:00 succeeded",
            "01-05 06:00 skipped inactive_hours",
        ]
    );
}

async fn a_queued_run_does_not_start_after_the_active_hours(rig: &mut Rig) {
    rig.configure(|settings| settings.max_concurrent_runs = 1);
    rig.model.take_seconds(100);
    rig.run_now(&rig.create(json!({})).await).await;
    let plan = plan(rig, "1 8 * * *", json!({"active_hours": "08:00-22:00"})).await;
    rig.pass(70).await;
    wake_at(rig, "2027-01-05T03:00:00").await;
    rig.pass(40).await;
    assert_eq!(history(rig, &plan).await, ["01-04 08:01 skipped inactive_hours"]);
}

async fn max_runs_per_day_counts_the_plans_own_days(rig: &mut Rig) {
    // Midnight in Auckland is 11:00 in UTC.
    let policy = json!({"max_runs_per_day": 1});
    let fields = json!({"when": "0 * * * *", "timezone": "Pacific/Auckland", "policy": policy});
    let plan = rig.create(fields).await;
    wake_at(rig, "2027-01-04T09:00:00").await;
    assert_eq!(rig.plan(&plan).await.preview[0].utc, at("2027-01-04T11:00:00"));
    wake_at(rig, "2027-01-04T10:00:00").await;
    wake_at(rig, "2027-01-04T11:00:00").await;
    assert_eq!(
        history(rig, &plan).await,
        ["01-04 09:00 succeeded", "01-04 10:00 skipped max_runs_per_day", "01-04 11:00 succeeded"]
    );
}

async fn backfill_runs_in_order_what_has_not_run(rig: &mut Rig) {
    let plan = plan(rig, "daily at 09:00", json!({"max_runs": 2})).await;
    wake_at(rig, "2027-01-04T09:00:00").await;
    rig.model.take_seconds(5);
    let backfill = async |from: &str, to: &str| {
        rig.ask(Backfill { plan: plan.to_string(), from: from.into(), to: to.into() }).await
    };
    let reply = backfill("2027-01-02", "2027-01-09").await.unwrap();
    assert_eq!((reply.run_ids.len(), reply.already_run), (2, 1));
    let (first, second) =
        (rig.finished(&reply.run_ids[0]).await.run, rig.finished(&reply.run_ids[1]).await.run);
    assert_eq!((first.trigger, first.due_at), (TriggerKind::Backfill, at("2027-01-02T09:00:00")));
    assert_eq!((second.status, second.started_at), (Status::Succeeded, first.finished_at));
    assert_eq!(next_due(rig, &plan).await, Some(at("2027-01-05T09:00:00")));

    let again = backfill("2027-01-02", "2027-01-03").await.unwrap();
    assert_eq!((again.run_ids.len(), again.already_run), (0, 2));
    for (from, to) in [("2027-02-01", "2027-02-02"), ("2020-01-01", "2027-01-01"), ("soon", "x")] {
        assert_eq!(backfill(from, to).await.unwrap_err().code, Code::InvalidRequest);
    }
}
