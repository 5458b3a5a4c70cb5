//! A home, a backup and a PostgreSQL database that the first release wrote open whole.

use std::fs;
use std::path::PathBuf;

use rota_store::sql::{Connection, Database, Location, Role};
use rota_testkit::home::{Home, eventually};
use rota_testkit::http::client;
use rota_testkit::model_server::{Answer, ModelServer};
use rota_testkit::sink::Sink;
use serde_json::Value;

use super::backup::new_postgres;
use super::old_databases::{folder, run_of, stage};

fn released(name: &str) -> PathBuf {
    folder().join("release-1").join(name)
}

/// `database` names the one that the release wrote to, which gave it its token.
async fn all_still_works(home: &Home, (model, sink): (&ModelServer, &Sink), database: &str) {
    model.answer_with(|_| Answer::text("Done."));
    let url = home.start().await;
    assert!(sink.wait_for(1).await[0].text.contains("Sent late."));

    let tokens: Value =
        serde_json::from_slice(&fs::read(released("tokens.json")).unwrap()).unwrap();
    let request =
        client().get(format!("{url}/v1/plans")).bearer_auth(tokens[database].as_str().unwrap());
    assert_eq!(request.send().await.unwrap().status(), 200);

    let add = |text| {
        [
            "add",
            "2100-01-01 09:00",
            text,
            "--notify",
            "--name=late",
            "--deliver=team",
            "--request-id=first",
        ]
    };
    assert_eq!(home.ok(&add("Sent late.")).await["replayed"], true);
    assert_eq!(home.json(&add("Another.")).await["error"]["code"], "request_conflict");

    home.ok(&["approve", &run_of(home, "waiting", "waiting", Some("approval")).await]).await;
    run_of(home, "waiting", "succeeded", None).await;
    home.ok(&["show", "made"]).await;
}

#[tokio::test]
async fn a_released_home_opens_whole_after_a_kill_during_its_migration() {
    let (home, model, _tools, sink) = stage().await;
    let path = home.dir().join("store.db");
    fs::copy(released("store.db"), &path).unwrap();
    let mut db = Location::Sqlite(path).connect(Role::Writer).unwrap().unwrap();
    // The migration's last statement never ends. The rows before it overflow SQLite's cache, so a
    // log that has grown shows that the migration has written and not committed.
    db.script(
        "CREATE VIEW numbers AS WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n;
         CREATE TABLE filler (bytes BLOB);
         CREATE TRIGGER stall AFTER UPDATE ON rota_schema BEGIN
           INSERT INTO filler SELECT zeroblob(1 << 20) FROM numbers LIMIT 32;
           SELECT MAX(i) FROM numbers;
         END",
    )
    .unwrap();
    let _daemon = home.spawn(&["serve"]);
    let log = home.dir().join("store.db-wal");
    eventually("the migration is under way", || {
        fs::metadata(&log).is_ok_and(|it| it.len() > 8 << 20)
    })
    .await;
    home.kill().await;
    assert_eq!(db.query("SELECT version FROM rota_schema", &[]).unwrap()[0].take::<u32>(), Ok(1));
    db.script("DROP TRIGGER stall; DROP TABLE filler; DROP VIEW numbers").unwrap();
    all_still_works(&home, (&model, &sink), "sqlite").await;
}

#[tokio::test]
async fn a_released_backup_is_restored_whole() {
    let (home, model, _tools, sink) = stage().await;
    home.ok(&["restore", released("backup").to_str().unwrap()]).await;
    home.ok(&["release"]).await;
    all_still_works(&home, (&model, &sink), "sqlite").await;
    assert_eq!(home.ok(&["show", "declared"]).await["plan"]["state"], "active");
    assert!(home.ok(&["secret", "list"]).await.to_string().contains("hook"));
}

#[tokio::test]
#[ignore = "needs scripts/with-postgres"]
async fn a_released_postgres_database_opens_whole() {
    let (url, (home, model, _tools, sink)) = (new_postgres(), stage().await);
    let config = fs::read_to_string(home.dir().join("config.toml")).unwrap();
    home.configure(format!("database = '{url}'\n{config}"));
    let fill = move || {
        let mut db: Box<dyn Connection> =
            Location::Postgres(url).connect(Role::Writer).unwrap().unwrap();
        let schema = include_str!("../../../crates/rota-store/migrations/0001_initial.sql");
        db.script(&db.dialect(schema)).unwrap();
        db.script("CREATE TABLE rota_schema (version BIGINT NOT NULL); INSERT INTO rota_schema VALUES (1)").unwrap();
        db.script(&fs::read_to_string(released("postgres.sql")).unwrap()).unwrap();
    };
    // The client brings its own runtime, which cannot start on an async thread.
    std::thread::spawn(fill).join().unwrap();
    all_still_works(&home, (&model, &sink), "postgres").await;
}
