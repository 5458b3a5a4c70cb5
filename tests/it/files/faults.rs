//! Files that break, and files that go.

use std::fs;
use std::time::Duration;

use jiff::Timestamp;
use rota_testkit::home::eventually;
use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::workbench::{Bench, output};

#[expect(clippy::disallowed_methods, reason = "the daemon under test has the real clock")]
fn now() -> Timestamp {
    Timestamp::now()
}

#[tokio::test]
async fn a_broken_file_keeps_its_last_good_version_and_is_reported_once() {
    let bench = Bench::start().await;
    let home = &bench.home;
    declare(home, "p", NOTE);
    show(home, "p").await;
    // The refusal of a time in the past tells the present one, so its words keep changing.
    declare(home, "p", &NOTE.replace("2090", "2001").replace("one", "two"));
    let told = bench.sink.wait_for(1).await.remove(0).body;
    assert_eq!(told["type"], "plan.file_broken");
    assert_says(text(&told["text"]), "p.toml, line 2: when: that time has passed");

    declare(home, "other", NOTE);
    assert_eq!(show(home, "other").await["state"], "active");
    home.ok(&["reload"]).await;
    home.crash_and_restart().await;
    assert_eq!(reports(home).await.len(), 1);
    assert_says(&home.ok(&["status"]).await["warnings"].to_string(), "p.toml, line 2");
    assert_eq!(show(home, "p").await["state"], "active");
    assert_eq!(output(&bench.run("p").await), "one");

    declare(home, "p", &NOTE.replace("one", "three"));
    assert_eq!(show(home, "p").await["source"]["error"], json!(null));
    assert_eq!(home.ok(&["status"]).await["warnings"], json!([]));
}

#[tokio::test]
async fn each_fault_has_its_line_and_never_its_value() {
    let home = started().await;
    for (more, said) in [
        ("[policy]\ntimeout = 'hunter2'", "line 5: policy.timeout:"),
        ("[policy]\n\ntimeuot = 'hunter2'", "line 6: policy: unknown key; did you mean timeout?"),
        ("prompt = 'hunter2'", "line 4: unknown key; did you mean instructions?"),
        ("deliver = ['hunter2']", "line 4: deliver: unknown channel"),
        ("name = 'hunter2", "line 4: "),
        ("instructions_file = 'hunter2'", "line 4: instructions_file: give either"),
        ("plan_id = 'hunter2'", "line 4: plan_id: is for `rota apply`"),
        ("[[plans]]", "line 4: plans: a file here holds one plan"),
    ] {
        declare(&home, "new", &format!("{NOTE}{more}"));
        let report = reports(&home).await.remove(0);
        assert_says(&report, &format!("new.toml, {said}"));
        assert!(!report.contains("hunter2") && !home.log().contains("hunter2"), "{report}");
    }
    declare(&home, "new", "");
    assert_says(&reports(&home).await[0], "new.toml, line 1: it is empty");
    assert!(all(&home, &["list"], "plans").await.is_empty());
}

#[tokio::test]
async fn a_broken_script_is_disarmed_until_it_is_mended() {
    let home = started().await;
    declare(&home, "s", SCRIPT);
    let good = show(&home, "s").await;
    declare(&home, "s", &format!("{SCRIPT}oops"));
    let plan = show(&home, "s").await;
    let got = [&plan["suspended_reason"], &plan["next_due_at"], &plan["can_run_now"]];
    assert_eq!(json!(got), json!(["file_broken", null, false]));
    assert_says(&refusal(&home, &["run", "s"]).await, "s.toml, line 4");
    assert_eq!(home.ok(&["resume", "s"]).await["plan"]["state"], "suspended");
    declare(&home, "s", SCRIPT);
    assert_eq!(show(&home, "s").await, good);
}

#[tokio::test]
async fn a_removed_file_disarms_its_plan_and_keeps_its_history() {
    let home = started().await;
    let file = declare(&home, "p", NOTE);
    home.ok(&["run", "p", "--wait"]).await;
    fs::remove_file(&file).unwrap();
    assert_eq!(show(&home, "p").await["suspended_reason"], "file_removed");
    for command in
        [&["run", "p"][..], &["backfill", "p", "--from", "2020-01-01", "--to", "2020-01-02"]]
    {
        assert_says(&refusal(&home, command).await, &format!("{} was removed", file.display()));
    }
    declare(&home, "p", &NOTE.replace("one", "two"));
    assert_eq!(show(&home, "p").await["state"], "active");
    assert_eq!(all(&home, &["runs", "p"], "runs").await.len(), 1);

    fs::remove_file(&file).unwrap();
    home.ok(&["rm", "p"]).await;
    declare(&home, "p", NOTE);
    assert_eq!(show(&home, "p").await["revision"], 1);
}

#[tokio::test]
async fn a_run_that_is_queued_does_not_outlive_its_file() {
    let home = crate::home();
    home.configure(format!("{LISTEN}max_concurrent_runs = 1"));
    home.ok(&["add", "now", "sleep 600", "--script"]).await;
    home.until(&["status"], |status| status["runs"]["running"] == 1).await;
    let file = declare(&home, "s", SCRIPT);
    home.ok(&["run", "s"]).await;
    fs::remove_file(file).unwrap();
    let run = all(&home, &["runs", "s"], "runs").await.remove(0);
    assert_eq!((&run["status"], &run["reason"]), (&json!("skipped"), &json!("suspended")));
}

#[tokio::test]
async fn the_file_is_checked_again_when_a_slot_is_due() {
    let home = started().await;
    for (is_killed, name) in [(false, "asleep"), (true, "down")] {
        // A machine that is too slow to stop the daemon before the slot tries a later one.
        for seconds in [2, 8, 32] {
            let name = format!("{name}-{seconds}");
            let when = format!("in {seconds} seconds");
            let file = declare(&home, &name, &NOTE.replace("2090-01-01 09:00", &when));
            let plan = show(&home, &name).await;
            let due: Timestamp = text(&plan["schedule"]["at"]).parse().unwrap();
            home.signal_daemon(Signal::STOP);
            let is_in_time = now() + Duration::from_millis(200) < due;
            fs::remove_file(file).unwrap();
            eventually("the slot has passed", || now() > due).await;
            match is_killed {
                true => drop(home.crash_and_restart().await),
                false => home.signal_daemon(Signal::CONT),
            }
            if is_in_time {
                assert_eq!(show(&home, &name).await["suspended_reason"], "file_removed");
                assert!(all(&home, &["runs", &name], "runs").await.is_empty());
                break;
            }
            assert!(seconds < 32, "the daemon was never stopped in time");
        }
    }
}
