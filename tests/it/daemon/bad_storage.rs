//! What commands say when the database or the disk fails.

use rota_store::sql::{Database, Location, Role};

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
