//! `rota export` and `rota apply`.

use serde_json::json;

use super::*;
use crate::workbench::Bench;

/// Plans of every kind of rule and target, two of them with one name.
async fn variety(bench: &Bench) {
    let awkward = "Say \"hi\" ''' \"\"\" \\n\r\n\ttab \u{1b}[0m 日本語 \n\n";
    let weekly = r#"{"kind": "weekly", "at": "09:00", "weekdays": [0, 6], "end_at": "2091-01-01"}"#;
    let plans: [&[&str]; 8] = [
        &[
            "2090-01-01T09:00:00.25",
            awkward,
            "--name",
            "text",
            "--run-usd",
            "0.25",
            "--tools",
            "rota__read_file",
        ],
        &["0 9 1 1 *", "one", "--name", "twin", "--notify", "--paused", "--tz", "Asia/Tokyo"],
        &[weekly, "two", "--name", "Twin", "--notify", "--paused", "--deliver", "inbox"],
        &[
            "every 900 hours",
            "true",
            "--name",
            "z",
            "--script",
            "--retries",
            "2",
            "--permission",
            "auto",
            "--network",
        ],
        &[
            "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29",
            "Go.",
            "--name",
            "own",
            "--target-kind",
            "own_thread",
        ],
        &[
            "webhook",
            "cat",
            "--name",
            "hook",
            "--script",
            "--overlap",
            "allow",
            "--precheck",
            "true",
        ],
        &["after z fails", "It failed.", "--name", "alarm", "--notify"],
        &["daily at 09:00", "Go.", "--name", "unpinned", "--paused", "--day-usd", "0"],
    ];
    for plan in plans {
        bench.home.ok(&[&["add"], plan].concat()).await;
    }
    bench.home.ok(&["edit", "unpinned", "--clear", "model"]).await;
}

async fn actions(home: &Home, command: &[&str]) -> Vec<String> {
    let plans = all(home, command, "plans").await;
    plans.iter().map(|plan| text(&plan["action"]).to_owned()).collect()
}

#[tokio::test]
async fn export_then_apply_changes_nothing() {
    let bench = Bench::start().await;
    let home = &bench.home;
    variety(&bench).await;
    let thread = show(home, "own").await["target_binding_id"].take();
    bench.add("Go on.", &["--thread", text(&thread)]).await;
    declare(home, "declared", NOTE);
    let before = all(home, &["list"], "plans").await;

    let toml = home.run(&["export"]).await.stdout;
    assert!(!toml.contains("whsec_") && !toml.contains('\u{1b}'), "{toml}");
    put(home.work_dir().join("all.toml"), &toml);
    assert_eq!(actions(home, &["apply", "all.toml"]).await, ["unchanged"; 10]);
    let files = all(home, &["export", "--dir", "each"], "files").await;
    let command: Vec<_> = ["apply"].into_iter().chain(files.iter().map(text)).collect();
    assert_eq!(actions(home, &command).await, ["unchanged"; 10]);
    assert_eq!(all(home, &["list"], "plans").await, before);
    assert!(super::schemas::accepts("plan", &toml));
}

#[tokio::test]
async fn an_export_makes_the_same_plans_in_another_home() {
    let (first, second) = (Bench::start().await, Bench::start().await);
    variety(&first).await;
    let toml = first.home.run(&["export"]).await.stdout;
    put(second.home.work_dir().join("all.toml"), &toml);
    assert_eq!(actions(&second.home, &["apply", "all.toml", "--dry-run"]).await, ["create"; 8]);
    assert_eq!(actions(&second.home, &["apply", "all.toml"]).await, ["create"; 8]);
    assert_eq!(second.home.run(&["export"]).await.stdout, toml);
    assert_eq!(actions(&second.home, &["apply", "all.toml"]).await, ["unchanged"; 8]);
}

#[tokio::test]
async fn one_exported_plan_is_a_file_for_the_plans_folder() {
    let home = started().await;
    home.ok(&["add", "2090-01-01 09:00", "hi", "--notify", "--name", "p"]).await;
    let toml = home.run(&["export", "p"]).await.stdout;
    home.ok(&["rm", "p"]).await;
    declare(&home, "p", &toml);
    assert_eq!(home.run(&["export", "p"]).await.stdout, toml);
}

#[tokio::test]
async fn a_dry_run_shows_the_difference_and_changes_nothing() {
    let home = crate::home();
    home.configure(LISTEN);
    let file = home.work_dir().join("p.toml");
    put(file.clone(), &format!("{}policy.max_late = '5m'", NOTE.replace("'one'", "\"a\\nb\\nc\"")));
    assert_eq!(actions(&home, &["apply", "p.toml", "--dry-run"]).await, ["create"]);
    assert!(home.daemon_pid().is_none());
    assert_eq!(actions(&home, &["apply", "p.toml"]).await, ["create"]);
    home.ok(&["pause", "p"]).await;

    put(file, &NOTE.replace("'one'", "\"a\\nB\\nc\""));
    let shown = home.run(&["apply", "p.toml", "--dry-run"]).await.stdout;
    assert_says(
        &shown,
        "  instructions, from line 2:\n  - b\n  + B\n  - policy.max_late = \"5m\"\n  + policy",
    );
    assert_eq!(show(&home, "p").await["instructions"], "a\nb\nc");

    assert_eq!(actions(&home, &["apply", "p.toml"]).await, ["update"]);
    let plan = show(&home, "p").await;
    let got = [&plan["instructions"], &plan["state"], &plan["source"]];
    assert_eq!(json!(got), json!(["a\nB\nc", "paused", null]));
    home.ok(&["edit", "p", "--instructions", "still ordinary"]).await;
}

#[tokio::test]
async fn one_fault_applies_nothing() {
    let home = started().await;
    let plan = |name, more| format!("[[plans]]\nname = '{name}'\n{NOTE}{more}");
    for (second, said) in [
        (plan("b", "permission = 'root'"), "line 11: permission: must be one of"),
        (plan("A", ""), "line 7: name: another plan in /dev/stdin has it too"),
        (plan("b", "plan_id = 'x'"), "line 11: plan_id: no plan has it"),
        (format!("[[plans]]\n{NOTE}"), "line 6: plans: needs the key name"),
    ] {
        let outcome = home.run_with_input(&["apply", "-"], &(plan("a", "") + &second)).await;
        assert_eq!(outcome.code, Some(1));
        assert_says(&outcome.stderr, said);
    }
    assert_says(&refusal(&home, &["apply", "none.toml"]).await, "cannot read none.toml");
    assert!(all(&home, &["list"], "plans").await.is_empty());
}
