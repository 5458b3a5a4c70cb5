//! What commands say when the database or the disk fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::Router;
use rota_store::sql::{Database, Location, Role};
use rota_testkit::home::{Home, Outcome, Running, eventually};
use rota_testkit::http::{Loopback, client};

/// Runs a command for which no file can grow, as on a full disk.
async fn without_space(command: &str) -> (Home, Outcome) {
    let shell = Home::new("/bin/sh");
    let script = r#"trap '' XFSZ; ulimit -f 0; exec "$0" "$1""#;
    let outcome = shell.run(&["-c", script, env!("CARGO_BIN_EXE_rota"), command]).await;
    assert_eq!(outcome.code, Some(1), "{outcome:#?}");
    (shell, outcome)
}

#[tokio::test]
async fn an_init_that_cannot_write_leaves_no_file_to_block_the_next() {
    let (home, init) = without_space("init").await;
    assert!(init.stderr.contains("cannot write"), "{init:#?}");
    assert!(!home.dir().join("config.toml").exists());
}

#[tokio::test]
async fn a_daemon_that_cannot_read_its_database_is_not_called_stopped() {
    let home = crate::home();
    home.configure("listen = '127.0.0.1:0'");
    home.start().await;
    let store = Location::Sqlite(home.dir().join("store.db"));
    let mut db = store.connect(Role::Writer).unwrap().unwrap();
    db.execute("ALTER TABLE plans RENAME TO lost", &[]).unwrap();

    let list = home.run(&["list"]).await;
    assert_eq!(list.code, Some(1));
    assert!(list.stderr.contains("store.db") && !list.stderr.contains("not running"), "{list:#?}");
    let doctor = home.json(&["doctor"]).await;
    let daemon = &doctor["checks"][0];
    assert_eq!(daemon["status"], "failed");
    assert!(daemon["message"].as_str().unwrap().starts_with("running, but "), "{daemon}");
}

#[tokio::test]
async fn a_daemon_with_no_space_even_for_its_reason_is_explained() {
    let (_home, start) = without_space("start").await;
    assert!(start.stderr.contains("check that its disk has space"), "{start:#?}");
}

/// Every way of asking says that the daemon is unhealthy, and those that may say why do.
async fn assert_unhealthy(home: &Home, cause: &str) {
    let status = home.until(&["status"], |status| status["health_error"].is_string()).await;
    let healthz = format!("{}/healthz", status["url"].as_str().unwrap());
    for _ in 0..5 {
        assert_eq!(client().get(&healthz).send().await.unwrap().status(), 503);
        assert!(home.run(&["status"]).await.stdout.contains(cause));
    }
    let doctor = home.json(&["doctor"]).await;
    assert_eq!(doctor["healthy"], false);
    assert!(doctor["checks"][0]["message"].as_str().unwrap().contains(cause), "{doctor:#}");
}

#[tokio::test]
async fn one_insert_that_always_fails_is_logged_and_unhealthy() {
    let home = crate::home();
    home.configure("listen = '127.0.0.1:0'");
    home.ok(&["add", "every 1 second", "tick", "--notify"]).await;
    let store = Location::Sqlite(home.dir().join("store.db"));
    let mut db = store.connect(Role::Writer).unwrap().unwrap();
    db.script("CREATE TRIGGER t BEFORE INSERT ON runs BEGIN SELECT RAISE(ABORT, 'no runs'); END")
        .unwrap();
    assert_unhealthy(&home, "no runs").await;
    assert_eq!(home.log().matches("the store refuses writes").count(), 1);
}

#[tokio::test]
async fn ping_url_is_called_only_by_a_healthy_daemon() {
    let (home, pings) = (crate::home(), Arc::new(AtomicU32::new(0)));
    let counted = pings.clone();
    let count = async move || _ = counted.fetch_add(1, Ordering::SeqCst);
    let monitor = Loopback::serve(Router::new().fallback(count)).await;
    home.configure(format!("listen = '127.0.0.1:0'\nping_url = '{}/ping'", monitor.origin()));
    home.ok(&["add", "daily at 09:00", "tick", "--notify"]).await;
    eventually("the first ping", || pings.load(Ordering::SeqCst) == 1).await;
    home.ok(&["stop"]).await;

    let store = Location::Sqlite(home.dir().join("store.db"));
    let mut db = store.connect(Role::Writer).unwrap().unwrap();
    let two_days_ago = "next_slot - 172800000000";
    db.script(&format!(
        "UPDATE plans SET next_slot = {two_days_ago}, due_at = {two_days_ago};
         CREATE TRIGGER t BEFORE INSERT ON runs BEGIN SELECT RAISE(ABORT, 'no runs'); END"
    ))
    .unwrap();
    home.start().await;
    eventually("the judgement", || home.log().contains("the daemon is unhealthy")).await;
    home.ok(&["stop"]).await;
    assert_eq!(pings.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_disk_that_fills_up_is_logged_and_unhealthy() {
    let (home, shell) = (crate::home(), Home::new("/bin/sh"));
    let script = r#"trap '' XFSZ; ulimit -f 1024; exec "$0" serve --listen 127.0.0.1:0"#;
    let mut command = shell.command(&["-c", script, env!("CARGO_BIN_EXE_rota")]);
    let mut serve = Running::start(command.env("ROTA_HOME", home.dir()));
    serve.says("ready").await;
    home.ok(&["add", "every 1 second", &"x".repeat(30_000), "--notify"]).await;
    serve.says("the store refuses writes").await;
    assert_unhealthy(&home, "store.db").await;
}

#[tokio::test]
async fn a_damaged_plan_keeps_no_other_from_being_listed_exported_or_declared() {
    let home = crate::home();
    home.configure("listen = '127.0.0.1:0'");
    let declare = |name: &str, year: u32| {
        let toml = format!("run_as = 'notify'\nwhen = '{year}-01-01 09:00'\ninstructions = 'hi'");
        crate::workbench::put(home.dir().join(format!("plans/{name}.toml")), &toml);
    };
    declare("bad", 2089);
    (0..60).for_each(|number| declare(&format!("plan-{number}"), 2090));
    home.start().await;
    let store = Location::Sqlite(home.dir().join("store.db"));
    let mut db = store.connect(Role::Writer).unwrap().unwrap();
    db.script(r#"UPDATE plan_revisions SET spec = '{' WHERE spec LIKE '%"bad"%'"#).unwrap();
    declare("late", 2091);

    for command in ["list", "export"] {
        assert_eq!(home.ok(&[command]).await["plans"].as_array().unwrap().len(), 61);
        assert!(home.run(&[command]).await.stderr.contains("\"bad\" is left out"), "{command}");
    }
    assert!(home.run(&["doctor"]).await.stdout.contains("1 cannot be read"));
}
