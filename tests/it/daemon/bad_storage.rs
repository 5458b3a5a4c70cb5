//! What commands say when the database or the disk fails.

use rota_store::sql::{Database, Location, Role};
use rota_testkit::home::{Home, Outcome};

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
    assert_eq!(daemon["status"], "warning");
    assert!(daemon["message"].as_str().unwrap().starts_with("running, but "), "{daemon}");
}

#[tokio::test]
async fn a_daemon_with_no_space_even_for_its_reason_is_explained() {
    let (_home, start) = without_space("start").await;
    assert!(start.stderr.contains("check that its disk has space"), "{start:#?}");
}
