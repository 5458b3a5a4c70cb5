//! Zones, restarts, sleep, and clocks that are wrong.

use rota_api::ops::{Backfill, Health, ListPlans, Rearm};
use rota_core::ports::ModelFaultKind;
use rota_core::run::{DeliveryStatus, Reason, Status};
use rota_testkit::on_both_databases;
use rota_testkit::rig::{Rig, fault};
use serde_json::json;

use crate::slots::{at, history, next_due, wake_at};
use crate::triggers::{hook, script, send};

on_both_databases!(
    monday_in_singapore_is_sunday_in_utc,
    the_two_change_days_have_one_run_each,
    a_count_of_17_is_17_runs_across_restarts,
    a_restart_does_not_repeat_the_days_run,
    a_plan_listed_or_renamed_after_its_slot_still_runs_once,
    sleep_before_a_slot_does_not_delay_it,
    two_seconds_awake_with_no_network_lose_no_run,
    a_clock_set_back_a_day_repeats_no_slot,
    a_slot_that_ran_is_never_reported_as_missed,
    plans_a_year_ahead_of_the_clock_are_told_once_and_rearmed,
    rearming_loses_no_slot_that_has_come_due,
    what_was_put_off_under_a_wrong_clock_goes_on,
    an_event_whose_turn_came_under_a_wrong_clock_still_runs,
    a_run_that_was_recovered_under_a_wrong_clock_goes_on,
);

async fn monday_in_singapore_is_sunday_in_utc(rig: &mut Rig) {
    wake_at(rig, "2027-01-08T00:00:00").await;
    let plan = rig.create(json!({"when": "10 4 * * 1-5", "timezone": "Asia/Singapore"})).await;
    wake_at(rig, "2027-01-10T20:10:00").await;
    assert_eq!(history(rig, &plan).await, ["01-10 20:10 succeeded"]);
}

async fn the_two_change_days_have_one_run_each(rig: &mut Rig) {
    for (day, early, late) in [("03-14", "06:30", "07:00"), ("11-07", "05:30", "07:30")] {
        wake_at(rig, &format!("2027-{day}T04:00:00")).await;
        let create = |when| rig.create(json!({"when": when, "timezone": "America/New_York"}));
        let plans = [(create("30 1 * * *").await, early), (create("30 2 * * *").await, late)];
        for half_hour in 9..20 {
            let (hour, minute) = (half_hour / 2, half_hour % 2 * 30);
            wake_at(rig, &format!("2027-{day}T{hour:02}:{minute:02}:00")).await;
        }
        for (plan, time) in plans {
            assert_eq!(history(rig, &plan).await, [format!("{day} {time} succeeded")]);
        }
    }
}

async fn a_count_of_17_is_17_runs_across_restarts(rig: &mut Rig) {
    let plan = rig.create(json!({"when": "FREQ=HOURLY;COUNT=17", "run_as": "notify"})).await;
    for hour in 0..20 {
        rig.clock.jump(3600);
        if hour % 3 == 0 {
            rig.restart().await;
        }
        rig.pass(2).await;
    }
    let statuses: Vec<_> = rig.runs(&plan).await.iter().map(|run| run.status).collect();
    assert_eq!(statuses, [Status::Succeeded; 17]);
    assert!(rig.plan(&plan).await.plan.summary.ended);
}

async fn a_restart_does_not_repeat_the_days_run(rig: &mut Rig) {
    let plan = rig.create(json!({"when": "daily at 09:10"})).await;
    wake_at(rig, "2027-01-04T09:10:00").await;
    rig.stop().await;
    rig.clock.set_to(at("2027-01-04T11:00:00"));
    rig.start().await;
    rig.pass(120).await;
    assert_eq!(history(rig, &plan).await, ["01-04 09:10 succeeded"]);
    assert_eq!(next_due(rig, &plan).await, Some(at("2027-01-05T09:10:00")));
}

async fn a_plan_listed_or_renamed_after_its_slot_still_runs_once(rig: &mut Rig) {
    let plan = rig.create(json!({"when": "daily at 09:00"})).await;
    // To the middle of a nap: at its end the loop would wake.
    tokio::time::sleep(std::time::Duration::from_millis(1500)).await;
    // No time passes, so the daemon has yet to see the slot.
    rig.clock.set_to(at("2027-01-04T09:00:05"));
    rig.ask(ListPlans::default()).await.unwrap();
    assert_eq!(rig.runs(&plan).await, []);
    rig.update(&plan, json!({"name": "renamed"})).await.unwrap();
    rig.pass(5).await;
    assert_eq!(history(rig, &plan).await, ["01-04 09:00 succeeded"]);
}

async fn sleep_before_a_slot_does_not_delay_it(rig: &mut Rig) {
    wake_at(rig, "2027-01-04T20:00:00").await;
    let plan = rig.create(json!({"when": "daily at 01:00"})).await;
    rig.pass(5).await;
    wake_at(rig, "2027-01-04T23:00:00").await;
    rig.pass(2 * 3600).await;
    let started = rig.runs(&plan).await[0].started_at.unwrap();
    assert_eq!(started.as_second(), at("2027-01-05T01:00:00").as_second());
}

async fn two_seconds_awake_with_no_network_lose_no_run(rig: &mut Rig) {
    let plan = rig.create(json!({"when": "daily at 05:00"})).await;
    rig.model.answer_by(|_| fault(ModelFaultKind::Unreachable, None));
    wake_at(rig, "2027-01-05T05:06:00").await;
    assert!(!rig.model.seen().is_empty());
    rig.model.answer_by(|_| rota_testkit::rig::says("Done."));
    wake_at(rig, "2027-01-05T09:00:00").await;
    assert_eq!(history(rig, &plan).await, ["01-05 05:00 succeeded"]);
    assert!(rig.runs(&plan).await[0].finished_at >= Some(at("2027-01-05T09:00:00")));
}

async fn a_clock_set_back_a_day_repeats_no_slot(rig: &mut Rig) {
    let plan = rig.create(json!({"when": "daily at 09:00"})).await;
    wake_at(rig, "2027-01-04T09:00:00").await;
    wake_at(rig, "2027-01-03T10:00:00").await;
    assert_eq!(rig.channel.texts("plan.stranded").len(), 1);
    rig.ask(Rearm { plan: Some(plan.to_string()) }).await.unwrap();
    wake_at(rig, "2027-01-04T09:00:00").await;
    wake_at(rig, "2027-01-05T09:00:00").await;
    assert_eq!(history(rig, &plan).await, ["01-04 09:00 succeeded", "01-05 09:00 succeeded"]);
}

async fn a_slot_that_ran_is_never_reported_as_missed(rig: &mut Rig) {
    let plan = rig.create(json!({"when": "at 09:00"})).await;
    wake_at(rig, "2027-01-04T09:00:00").await;
    wake_at(rig, "2027-01-04T08:00:00").await;
    rig.update(&plan, json!({"name": "renamed"})).await.unwrap();
    wake_at(rig, "2027-01-09T08:00:00").await;
    assert_eq!(history(rig, &plan).await, ["01-04 09:00 succeeded"]);
}

async fn plans_a_year_ahead_of_the_clock_are_told_once_and_rearmed(rig: &mut Rig) {
    let daily = rig.create(json!({"when": "daily at 09:00"})).await;
    let once = rig.create(json!({"when": "at 09:00"})).await;
    rig.create(json!({"name": "too far off to be touched"})).await;
    wake_at(rig, "2028-01-04T08:00:00").await;
    wake_at(rig, "2027-01-04T08:30:00").await;
    rig.restart().await;
    rig.pass(2).await;
    assert_eq!(rig.channel.texts("plan.stranded").len(), 2);
    assert_eq!(rig.ask(Health {}).await.unwrap().plans.ahead_of_clock, 2);
    assert!(rig.plan(&daily).await.warnings.concat().contains("rota rearm"));
    assert_eq!(next_due(rig, &daily).await, Some(at("2028-01-04T09:00:00")));

    assert_eq!(rig.ask(Rearm { plan: None }).await.unwrap().plans.len(), 2);
    assert_eq!(rig.ask(Health {}).await.unwrap().plans.ahead_of_clock, 0);
    wake_at(rig, "2027-01-04T09:00:00").await;
    for plan in [daily, once] {
        assert_eq!(history(rig, &plan).await.last().unwrap(), "01-04 09:00 succeeded");
    }
}

async fn rearming_loses_no_slot_that_has_come_due(rig: &mut Rig) {
    let plan = rig.create(json!({"when": "daily at 09:00"})).await;
    rig.pass(1).await;
    wake_at(rig, "2027-01-03T08:00:00").await;
    // To the middle of the loop's sleep, so that the request is the first to see the slot.
    tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    rig.clock.set_to(at("2027-01-04T09:30:00"));
    assert_eq!(rig.ask(Rearm { plan: None }).await.unwrap().plans.len(), 1);
    rig.pass(2).await;
    assert_eq!(history(rig, &plan).await, ["01-04 09:00 succeeded"]);
}

async fn what_was_put_off_under_a_wrong_clock_goes_on(rig: &mut Rig) {
    rig.channel.fail(2);
    let undelivered = rig.run_plan(json!({"run_as": "notify"})).await.run.run_id;
    rig.model.queue([fault(ModelFaultKind::Busy, Some(600))]);
    rig.model.take_seconds(3);
    let counting = json!({"deliver": [], "policy": {"retries": 3}});
    let retried = rig.run_now(&rig.create(counting).await).await;
    let daily =
        rig.create(json!({"when": "daily at 07:00", "enabled": false, "deliver": []})).await;
    wake_at(rig, "2028-01-04T08:00:00").await;
    rig.pass(2).await;
    assert_eq!(rig.run(&retried).await.run.reason, Some(Reason::Retry));
    let held = rig.run_now(&rig.create(json!({"deliver": []})).await).await;
    assert_eq!(rig.waiting(&held).await.run.reason, Some(Reason::Outage));
    rig.configure(|settings| settings.max_concurrent_runs = 0);
    let (from, to) = ("2027-01-01".into(), "2027-01-01".into());
    let made_up = rig.ask(Backfill { plan: daily.to_string(), from, to }).await.unwrap().run_ids;

    wake_at(rig, "2027-01-04T08:01:00").await;
    rig.configure(|settings| settings.max_concurrent_runs = 3);
    rig.pass(5).await;
    assert_eq!(rig.run(&undelivered).await.deliveries[0].status, DeliveryStatus::Sent);
    for run in [&retried, &held, &made_up[0]] {
        assert_eq!(rig.run(run).await.run.status, Status::Succeeded);
    }
}

async fn an_event_whose_turn_came_under_a_wrong_clock_still_runs(rig: &mut Rig) {
    let plan = hook(rig, script("sleep 20; echo done", json!({}))).await;
    for id in ["first", "second", "third"] {
        send(rig, &plan, id, "").await.unwrap();
    }
    rig.pass(1).await;
    rig.configure(|settings| settings.max_concurrent_runs = 0);
    rig.clock.jump(86_400);
    rig.pass(30).await;
    let statuses = async |rig: &Rig| -> Vec<_> {
        rig.runs(&plan).await.iter().map(|run| run.status).collect()
    };
    assert_eq!(statuses(rig).await, [Status::Succeeded, Status::Queued, Status::Queued]);

    rig.clock.jump(-86_400);
    rig.configure(|settings| settings.max_concurrent_runs = 3);
    rig.pass(50).await;
    assert_eq!(statuses(rig).await, [Status::Succeeded; 3]);
}

async fn a_run_that_was_recovered_under_a_wrong_clock_goes_on(rig: &mut Rig) {
    rig.model.take_seconds(3);
    let run = rig.run_now(&rig.create(json!({})).await).await;
    rig.pass(1).await;
    rig.configure(|settings| settings.max_concurrent_runs = 0);
    rig.crash().await;
    rig.clock.jump(86_400);
    rig.start().await;
    rig.pass(2).await;
    assert_eq!(rig.run(&run).await.run.status, Status::Queued);

    rig.clock.jump(-86_400);
    rig.configure(|settings| settings.max_concurrent_runs = 3);
    rig.pass(10).await;
    assert_eq!(rig.run(&run).await.run.status, Status::Succeeded);
}
