//! Commands that need no model.

use serde_json::json;

use crate::home;

#[tokio::test]
async fn the_first_command_prints_only_its_result_on_standard_output() {
    let outcome = home().run(&["add", "now", "echo hello", "--script", "--wait"]).await;
    assert_eq!((outcome.code, &*outcome.stdout), (Some(0), "hello\n"), "{outcome:#?}");
    assert!(outcome.stderr.contains("succeeded"), "{outcome:#?}");
}

#[tokio::test]
async fn waiting_exits_with_zero_only_for_success_or_a_quiet_precheck() {
    let home = home();
    let add = ["add", "now", "--script", "--wait", "--json"];
    let failed = home.run(&[&add[..], &["echo oops >&2; exit 3"]].concat()).await;
    assert_eq!((failed.code, &failed.json()["run"]["status"]), (Some(1), &json!("failed")));
    assert_eq!(failed.json()["plan"]["run_as"], "script");
    let skipped = home.run(&[&add[..], &["echo hi", "--precheck", "exit 1"]].concat()).await;
    assert_eq!((skipped.code, &skipped.json()["run"]["reason"]), (Some(0), &json!("precheck")));
}

#[tokio::test]
async fn adding_shows_the_schedule_in_words_and_its_next_three_times() {
    let add = ["add", "0 9 * * 1-5", "Stand up", "--notify", "--tz", "Asia/Tokyo"];
    let shown = home().run(&add).await.stdout;
    assert!(shown.contains("weekdays at 09:00 (Asia/Tokyo)"), "{shown}");
    assert_eq!(shown.matches("09:00 JST (in ").count(), 3, "{shown}");
}

#[tokio::test]
async fn a_plan_is_added_edited_paused_resumed_and_removed_by_name() {
    let home = home();
    let add =
        ["add", "daily at 09:00", "-", "--script", "--name", "job", "--timeout", "5m", "--json"];
    let plan = home.run_with_input(&add, "echo from stdin\n").await.json()["plan"].take();
    assert_eq!(plan["instructions"].as_str().unwrap().trim(), "echo from stdin");
    assert_eq!(plan["policy"]["timeout"], "5m");

    let edit = [
        "edit",
        "job",
        "--clear",
        "timeout",
        "--policy",
        "suspend_after_failures=2",
        "--until",
        "2999-01-01T00:00",
    ];
    let plan = home.ok(&edit).await["plan"].take();
    assert_eq!(plan["policy"]["timeout"], "30m");
    assert_eq!(plan["policy"]["suspend_after_failures"], 2);
    assert_eq!(
        plan["schedule"],
        json!({"kind": "daily", "at": "09:00", "end_at": "2999-01-01T00:00:00Z"})
    );
    let stale = home.json(&["pause", "job", "--expected-revision", "1"]).await;
    assert_eq!(stale["error"]["code"], "revision_conflict");

    home.ok(&["pause", "job"]).await;
    assert!(home.run(&["list"]).await.stdout.contains("paused"));
    assert_eq!(home.ok(&["resume", "job"]).await["plan"]["state"], "active");
    assert_eq!(home.ok(&["run", "job", "--wait"]).await["run"]["output"], "from stdin\n");
    home.ok(&["rm", "job"]).await;
    assert_eq!(home.json(&["show", "job"]).await["error"]["code"], "not_found");
}

#[tokio::test]
async fn every_refusal_is_one_object_with_its_own_exit_status() {
    let home = home();
    for (args, code) in [
        (&["--json"][..], 2),
        (&["nonsense", "--json"], 2),
        (&["add", "--json", "now"], 2),
        (&["add", "now", "x", "--script", "--notify", "--json"], 2),
        (&["resolve", "abcd", "--json"], 2),
        (&["next", "whenever", "--json"], 1),
        (&["log", "abcd", "-f", "--json"], 1),
    ] {
        let outcome = home.run(args).await;
        assert_eq!((outcome.code, &outcome.json()["ok"]), (Some(code), &json!(false)), "{args:?}");
    }
}

#[tokio::test]
async fn an_error_names_the_flag_for_people_and_the_field_for_programs() {
    let (home, args) = (home(), ["next", "daily at 09:00", "--tz", "Europe/Berlim"]);
    assert!(home.run(&args).await.stderr.starts_with("error: --tz: "));
    assert_eq!(home.json(&args).await["error"]["fields"][0]["field"], "timezone");
}

#[tokio::test]
async fn reading_an_empty_home_says_what_to_do_first_and_creates_nothing() {
    let home = home();
    for args in [
        &["list"][..],
        &["runs"],
        &["inbox"],
        &["threads"],
        &["token", "list"],
        &["secret", "list"],
    ] {
        let outcome = home.run(args).await;
        assert!(outcome.code == Some(0) && outcome.stdout.contains("rota "), "{outcome:#?}");
    }
    let next = home.ok(&["next", "0 9 * * *", "--after", "2027-01-04T09:00:00Z", "-n", "1"]).await;
    assert_eq!(next["preview"][0]["utc"], "2027-01-05T09:00:00Z");
    assert!(!home.dir().exists());
}

#[tokio::test]
async fn control_characters_never_reach_the_terminal() {
    let home = home();
    let add = [
        "add",
        "now",
        r"printf 'a\033[2J\302\233'; printf '\033]0;x\007' >&2",
        "--script",
        "--wait",
    ];
    let mut outcomes = vec![home.run(&add).await];
    let run = home.ok(&["runs"]).await["runs"][0]["run_id"].as_str().unwrap().to_owned();
    for args in [&["log", &run][..], &["log", &run, "--json"], &["inbox"]] {
        outcomes.push(home.run(args).await);
    }
    for outcome in outcomes {
        let all = outcome.stdout + &outcome.stderr;
        assert!(all.contains("[2J") && !all.contains(['\x1b', '\x07', '\u{9b}']), "{all:?}");
    }
}

#[tokio::test]
async fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let home = home();
    let mut command = home.command(&["completions", "bash"]);
    let outcome = rota_testkit::home::Running::start(command.stdout(writer)).finish().await;
    assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""));
}

#[tokio::test]
async fn lists_show_every_project_and_every_page_unless_told_otherwise() {
    let home = home();
    for _ in 0..51 {
        home.ok(&["add", "in 2 hours", "later", "--notify"]).await;
    }
    std::fs::create_dir(home.work_dir().join(".git")).unwrap();
    let added = home.ok(&["add", "now", "here", "--notify", "--wait"]).await;
    assert_eq!(added["plan"]["project"], home.work_dir().to_str().unwrap());
    let length =
        async |args: &[&str], key: &str| home.ok(args).await[key].as_array().unwrap().len();
    assert_eq!(length(&["list"], "plans").await, 52);
    assert_eq!(length(&["list", "--project"], "plans").await, 1);
    assert_eq!(length(&["runs", "--project", "."], "runs").await, 1);
    assert_eq!(length(&["runs", "--project", "default"], "runs").await, 0);
}

#[tokio::test]
async fn the_inbox_is_marked_read_only_while_the_daemon_is_up() {
    let home = home();
    home.ok(&["add", "now", "Take the bread out", "--notify", "--wait"]).await;
    home.ok(&["stop"]).await;
    assert!(home.run(&["inbox"]).await.stdout.starts_with('●'));
    home.start().await;
    assert_eq!(home.ok(&["inbox", "--unread"]).await["items"][0]["text"], "Take the bread out");
    assert_eq!(home.ok(&["inbox", "--unread"]).await["items"], json!([]));
    assert_eq!(home.ok(&["inbox"]).await["items"][0]["read"], true);
}

#[tokio::test]
async fn a_token_opens_the_rest_routes_until_it_is_revoked() {
    let home = home();
    let url = home.start().await + "/v1/plans";
    let token = home.run(&["token", "create", "ci", "--scope", "plans.read"]).await.stdout;
    let get = || rota_testkit::http::client().get(&url).bearer_auth(token.trim()).send();
    assert_eq!(get().await.unwrap().status(), 200);
    assert!(!home.run(&["token", "list"]).await.stdout.contains(token.trim()));
    home.ok(&["token", "revoke", "ci"]).await;
    assert_eq!(get().await.unwrap().status(), 401);
}

#[tokio::test]
async fn standard_input_from_a_windows_file_reads_as_clean_text() {
    let home = home();
    let add = ["add", "daily at 09:00", "-", "--script", "--json"];
    let plan = home.run_with_input(&add, "\u{feff}echo a\r\necho b\r\n").await.json();
    assert_eq!(plan["plan"]["instructions"].as_str().unwrap().trim(), "echo a\necho b");
    home.run_with_input(&["secret", "set", "key"], "\u{feff}hunter2\r\n").await;
    let stored = std::fs::read(home.dir().join("secrets.json")).unwrap();
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&stored).unwrap()["key"], "hunter2");
}

#[tokio::test]
async fn a_home_whose_name_is_not_text_is_refused_and_the_default_one_is_left_alone() {
    use std::os::unix::ffi::OsStrExt;
    let home = home();
    let named = home.work_dir().join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    let mut init = home.command(&["init"]);
    let refused = init.env("ROTA_HOME", named).output().await.unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("ROTA_HOME: is not UTF-8"));
    assert!(!home.user_dir().join(".rota/config.toml").exists());
}
