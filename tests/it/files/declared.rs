//! A file in `plans/` declares its plan and owns it.

use std::fs;

use rota_testkit::http::client;
use rota_testkit::model_server::Answer;
use serde_json::{Value, json};

use super::*;
use crate::workbench::{Bench, output};

#[tokio::test]
async fn an_idle_daemon_takes_up_a_new_file_and_an_edit_by_itself() {
    let bench = Bench::start().await;
    declare(&bench.home, "hello", "run_as = 'notify'\nwhen = 'now'\ninstructions = 'one'");
    assert_eq!(bench.sink.wait_for(1).await[0].body["text"], "one");
    declare(&bench.home, "hello", "run_as = 'notify'\nwhen = 'in 1 second'\ninstructions = 'two'");
    assert_eq!(bench.sink.wait_for(2).await[1].body["text"], "two");
    assert_eq!(all(&bench.home, &["list"], "plans").await.len(), 1);
}

#[tokio::test]
async fn instructions_may_sit_beside_the_file_and_are_watched_too() {
    let home = started().await;
    put(home.dir().join("plans/long.md"), "First.\r\n");
    let file = declare(
        &home,
        "long",
        &NOTE.replace("instructions = 'one'", "instructions_file = 'long.md'"),
    );
    let plan = show(&home, "long").await;
    assert_eq!(
        (&plan["instructions"], &plan["source"]["file"]),
        (&json!("First.\n"), &json!(file))
    );
    let beside = put(home.dir().join("plans/long.md"), "Second.");
    assert_eq!(show(&home, "long").await["instructions"], "Second.");
    fs::remove_file(beside).unwrap();
    assert_says(&reports(&home).await[0], "long.toml, line 3: instructions_file: names no file");
}

#[tokio::test]
async fn no_other_door_edits_or_deletes_it() {
    let bench = Bench::start().await;
    let home = &bench.home;
    let file = declare(
        home,
        "own",
        "when = '2090-01-01 09:00'\ninstructions = 'one'\ntarget_kind = 'own_thread'",
    );
    let plan = show(home, "own").await;
    put(
        home.work_dir().join("own.toml"),
        "when = 'daily at 09:00'\ninstructions = 'two'\ntarget_kind = 'own_thread'",
    );
    let thread = text(&plan["target_binding_id"]);
    for command in [
        &["edit", "own", "--instructions", "two"][..],
        &["rm", "own"],
        &["apply", "own.toml"],
        &["threads", "rm", thread],
    ] {
        assert_says(&refusal(home, command).await, &format!("declared in {}", file.display()));
    }
    let token = home.ok(&["token", "create", "t", "--scope", "all"]).await;
    let url = format!("{}/v1/plans/{}", home.start().await, text(&plan["plan_id"]));
    for request in [client().patch(&url).json(&json!({"name": "x"})), client().delete(&url)] {
        let response = request.bearer_auth(text(&token["token"])).send().await.unwrap();
        assert_eq!(response.status(), 403);
        assert_says(&response.text().await.unwrap(), "own.toml");
    }
    assert_eq!(show(home, "own").await, plan);
}

#[tokio::test]
async fn the_users_pause_wins_over_the_file() {
    let home = started().await;
    declare(&home, "p", &format!("{NOTE}enabled = false"));
    assert_says(&refusal(&home, &["resume", "p"]).await, "says enabled = false");
    home.ok(&["pause", "p"]).await;
    declare(&home, "p", &format!("{}enabled = true", NOTE.replace("one", "two")));
    home.crash_and_restart().await;
    let plan = show(&home, "p").await;
    assert_eq!((&plan["state"], &plan["instructions"]), (&json!("paused"), &json!("two")));
    home.ok(&["resume", "p"]).await;
    declare(&home, "p", NOTE);
    assert_eq!(show(&home, "p").await["state"], "active");
}

#[tokio::test]
async fn the_next_slot_moves_only_with_the_timing() {
    let home = started().await;
    for (name, when) in [("delay", "in 5 hours"), ("interval", "every 5 hours")] {
        let toml = NOTE.replace("2090-01-01 09:00", when);
        declare(&home, name, &toml);
        let first = show(&home, name).await;
        declare(&home, name, &format!("# A comment is no change.\n{toml}"));
        home.crash_and_restart().await;
        assert_eq!(show(&home, name).await["revision"], 1);
        // Slots are whole seconds, so a rule that was read again would now differ.
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        declare(&home, name, &toml.replace("one", "two"));
        let edited = show(&home, name).await;
        assert_eq!(
            (&edited["revision"], &edited["next_due_at"]),
            (&json!(2), &first["next_due_at"])
        );
        declare(&home, name, &toml.replace('5', "9"));
        assert!(text(&show(&home, name).await["next_due_at"]) > text(&first["next_due_at"]));
    }
}

#[tokio::test]
async fn what_a_file_leaves_out_follows_the_configuration() {
    let bench = Bench::start().await;
    let home = &bench.home;
    let toml = "when = 'daily at 09:00'\ninstructions = 'Go.'\n";
    declare(home, "p", &format!("{toml}deliver = []\npolicy.timeout = '5m'"));
    assert_eq!(show(home, "p").await["policy"]["timeout"], "5m");
    declare(home, "p", toml);
    let config = fs::read_to_string(home.dir().join("config.toml")).unwrap();
    home.configure(format!("timezone = 'Asia/Tokyo'\n{}", config.replace("small", "large")));
    let plan = show(home, "p").await;
    let got = [&plan["policy"]["timeout"], &plan["deliver"], &plan["timezone"], &plan["model"]];
    assert_eq!(json!(got), json!(["30m", ["sink"], "Asia/Tokyo", "large"]));
    home.ok(&["pause", "p"]).await;
    bench.model.script([Answer::text("Done.")]);
    assert_eq!(output(&bench.run("p").await), "Done.");
}

#[tokio::test]
async fn a_file_that_is_renamed_keeps_its_plan() {
    let home = started().await;
    let file = declare(&home, "old", NOTE);
    let id = show(&home, "old").await["plan_id"].take();
    fs::rename(&file, file.with_file_name("new.toml")).unwrap();
    let plans = all(&home, &["list"], "plans").await;
    let seen: Vec<_> = plans.iter().map(|it| [&it["plan_id"], &it["name"], &it["state"]]).collect();
    assert_eq!(json!(seen), json!([[id, "new", "active"]]));
}

#[tokio::test]
async fn files_form_a_workflow_in_any_order_and_never_a_cycle() {
    let home = crate::home();
    home.configure(LISTEN);
    let after = |upstream| NOTE.replace("2090-01-01 09:00", &format!("after {upstream} succeeds"));
    declare(&home, "a", &after("b"));
    declare(&home, "b", &after("c"));
    declare(&home, "c", NOTE);
    home.ok(&["run", "c", "--wait"]).await;
    let runs = all(&home, &["runs", "a"], "runs").await;
    assert_eq!(runs.iter().map(|run| &run["trigger"]).collect::<Vec<&Value>>(), ["after"]);
    declare(&home, "c", &after("a"));
    assert_says(&reports(&home).await[0], "c.toml, line 2: schedule.plan_id: would make a cycle");
}

#[tokio::test]
async fn a_home_that_is_copied_takes_its_plans_along() {
    let (first, second) = (started().await, crate::home());
    declare(&first, "p", NOTE);
    let id = show(&first, "p").await["plan_id"].take();
    first.ok(&["stop"]).await;
    second.configure(LISTEN);
    for name in ["store.db", "store.db-wal"].into_iter().filter(|it| first.dir().join(it).exists())
    {
        fs::copy(first.dir().join(name), second.dir().join(name)).unwrap();
    }
    let file = declare(&second, "p", NOTE);
    second.start().await;
    let plan = show(&second, "p").await;
    assert_eq!((&plan["plan_id"], &plan["source"]["file"]), (&id, &json!(file)));
}
