//! `rota backup` and `rota restore`, on both databases and between them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use rota_store::sql::{Database, Location, Role};
use rota_testkit::home::Home;

use serde_json::json;

const LISTEN: &str = "listen = '127.0.0.1:0'\n";

/// The URL of a new database on the server that `scripts/with-postgres` started.
pub fn new_postgres() -> String {
    #[expect(clippy::disallowed_methods, reason = "the script names its server this way")]
    let admin = std::env::var("ROTA_TEST_POSTGRES").unwrap();
    let name = format!("rota_{}", rota_core::base::random::text::<12>());
    let url = format!("{}/{name}", admin.rsplit_once('/').unwrap().0);
    // The client brings its own runtime, which cannot start on an async thread.
    let create = move || {
        let mut admin = Location::Postgres(admin).connect(Role::Reader).unwrap().unwrap();
        admin.script(&format!("CREATE DATABASE {name}")).unwrap();
    };
    std::thread::spawn(create).join().unwrap();
    url
}

fn home_on(database: Option<&str>) -> Home {
    let home = crate::home();
    let url = database.map(|url| format!("database = '{url}'"));
    home.configure(LISTEN.to_owned() + &url.unwrap_or_default());
    home
}

/// Backs up a home that fires every second, and returns the backup's path.
async fn back_up_while_busy(home: &Home) -> String {
    home.run_with_input(&["secret", "set", "hook"], "s3cret").await;
    home.ok(&["add", "every 1 second", "tick", "--notify", "--name", "tick", "--wait"]).await;
    let made = home.ok(&["backup"]).await;
    assert_eq!(made["plans"], 1);
    made["path"].as_str().unwrap().to_owned()
}

async fn restore_holds_firing_until_the_release(home: &Home, backup: &str) {
    let restored = home.ok(&["restore", backup]).await;
    assert_eq!(restored["warnings"], json!([]));
    assert_eq!(home.ok(&["secret", "list"]).await.to_string().matches("hook").count(), 1);
    assert_eq!(home.ok(&["audit"]).await["entries"][0]["action"], "restore");
    assert_eq!(home.json(&["run", "tick"]).await["error"]["code"], "draining");

    home.crash_and_restart().await;
    let status = home.ok(&["status"]).await;
    assert_eq!(
        (&status["plans"]["active"], &status["drains"][0]["until"]),
        (&json!(1), &json!(null))
    );
    let count = |reply: &serde_json::Value| reply["runs"].as_array().unwrap().len();
    let runs = ["runs", "-n", "1000"];
    let held = count(&home.ok(&runs).await);
    assert_eq!(held, restored["runs"]);
    assert_eq!(home.ok(&["release"]).await["released"].as_array().unwrap().len(), 1);
    home.until(&runs, |reply| count(reply) > held).await;
}

#[tokio::test]
async fn a_running_home_is_backed_up_and_restored_on_an_empty_machine() {
    let (old, new) = (home_on(None), crate::home());
    let backup = back_up_while_busy(&old).await;
    assert_eq!(fs::metadata(&backup).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(old.dir().join("backups")).unwrap().count(), 1);
    assert_eq!(old.json(&["backup", &backup]).await["error"]["code"], "invalid_request");

    restore_holds_firing_until_the_release(&new, &backup).await;
    assert_eq!(fs::read_to_string(new.dir().join("config.toml")).unwrap(), LISTEN);
}

#[tokio::test]
async fn files_are_restored_byte_for_byte() {
    let (old, new) = (home_on(None), crate::home());
    old.start().await;
    let files: [(&str, &[u8]); 8] = [
        ("config.toml", b"\xef\xbb\xbflisten = '127.0.0.1:0'\r\n"),
        ("plans/a.new", b"kept beside a.md"),
        ("plans/a.md", b"one\r\ntwo\r\n"),
        ("plans/latin.txt", b"caf\xe9\0"),
        ("plans/wide.txt", b"\xff\xfeh\0i\0"),
        ("plans/.hidden", b""),
        ("plans/1/2/3/4/5/6/7/8/9/big", &vec![0x80; 5 << 20]),
        ("plans/run.sh", b"true\n"),
    ];
    for (name, bytes) in files {
        fs::create_dir_all(old.dir().join(name).parent().unwrap()).unwrap();
        fs::write(old.dir().join(name), bytes).unwrap();
    }
    fs::set_permissions(old.dir().join("plans/run.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink(old.dir().join("plans"), old.dir().join("plans/loop")).unwrap();

    let backup = old.ok(&["backup"]).await["path"].take();
    new.ok(&["restore", backup.as_str().unwrap()]).await;
    for (name, bytes) in files {
        let path = new.dir().join(name);
        assert!(fs::read(&path).unwrap() == bytes, "{name}");
        let mode = if name.ends_with(".sh") { 0o700 } else { 0o600 };
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, mode);
    }
}

#[tokio::test]
async fn a_backup_of_schema_1_with_its_files_as_text_is_restored() {
    let home = crate::home();
    let path = home.work_dir().join("old.backup");
    fs::write(&path, include_bytes!("../../databases/schema-1.db")).unwrap();
    let mut db = Location::Sqlite(path).connect(Role::Writer).unwrap().unwrap();
    db.script(
        "CREATE TABLE backup (made_at INTEGER NOT NULL); INSERT INTO backup VALUES (0);
         CREATE TABLE backup_files (path TEXT NOT NULL PRIMARY KEY, text TEXT NOT NULL);
         INSERT INTO backup_files VALUES ('plans/a.md', 'café')",
    )
    .unwrap();
    drop(db);
    assert_ne!(home.ok(&["restore", "old.backup"]).await["plans"], 0);
    assert_eq!(fs::read_to_string(home.dir().join("plans/a.md")).unwrap(), "café");
}

#[tokio::test]
async fn a_home_in_use_is_replaced_only_on_request_and_nothing_is_lost() {
    let home = home_on(None);
    let backup = back_up_while_busy(&home).await;
    home.ok(&["add", "daily at 09:00", "later", "--notify"]).await;
    home.configure(format!("{LISTEN}max_concurrent_runs = 3"));
    assert!(home.run(&["restore", &backup]).await.stderr.contains("--replace"));
    assert_eq!(home.ok(&["status"]).await["plans"]["active"], 2);

    // A crash leaves a write-ahead log, which belongs with the old database.
    home.kill().await;
    let restored = home.ok(&["restore", &backup, "--replace"]).await;
    assert_eq!(restored["files_kept"], json!(["config.toml"]));
    assert_eq!(home.ok(&["status"]).await["plans"]["active"], 1);

    let (aside, other) = (restored["replaced"].as_str().unwrap(), home_on(None));
    for suffix in ["", "-wal"] {
        fs::copy(format!("{aside}{suffix}"), other.dir().join(format!("store.db{suffix}")))
            .unwrap();
    }
    assert_eq!(other.ok(&["status"]).await["plans"]["active"], 2);
}

#[tokio::test]
async fn replacing_a_home_brings_back_no_revoked_token_old_secret_or_spent_money() {
    let home = home_on(None);
    for name in ["kept", "leaked"] {
        home.ok(&["token", "create", name, "--scope", "all"]).await;
    }
    home.ok(&["add", "webhook", "hi", "--notify", "--name", "hook"]).await;
    let backup = home.ok(&["backup"]).await["path"].take();
    home.ok(&["token", "revoke", "leaked"]).await;
    home.ok(&["rotate", "hook"]).await;
    let store = Location::Sqlite(home.dir().join("store.db"));
    let run = |sql| {
        format!("{:?}", store.connect(Role::Writer).unwrap().unwrap().query(sql, &[]).unwrap())
    };
    run(
        "INSERT INTO accounts (account, day, spent, reserved, lifted) VALUES ('instance', '2090-01-01', 7, 0, 0)",
    );
    let facts = || ["SELECT secret FROM hooks", "SELECT spent FROM accounts"].map(run);
    let before = facts();

    home.ok(&["restore", backup.as_str().unwrap(), "--replace"]).await;
    let tokens = home.ok(&["token", "list"]).await["tokens"].take();
    assert_eq!((tokens.as_array().unwrap().len(), &tokens[0]["name"]), (1, &json!("kept")));
    assert_eq!(facts(), before);
}

#[tokio::test]
async fn a_file_that_is_no_whole_backup_is_refused_and_disturbs_nothing() {
    let home = home_on(None);
    assert_eq!(home.json(&["backup"]).await["error"]["code"], "not_found");
    let whole = fs::read(back_up_while_busy(&home).await).unwrap();
    let (pid, file) = (home.daemon_pid(), home.work_dir().join("bad"));
    for bytes in [&whole[..whole.len() / 2], b"plain text", b""] {
        fs::write(&file, bytes).unwrap();
        let outcome = home.run(&["restore", "bad", "--replace"]).await;
        assert!(outcome.stderr.contains("FILE: is damaged"), "{outcome:#?}");
    }
    assert_eq!((home.daemon_pid(), home.dir().join("store.restoring").exists()), (pid, false));
}

#[tokio::test]
#[ignore = "needs scripts/with-postgres"]
async fn a_postgres_home_is_restored_to_either_database_and_never_over_data() {
    let (first, second) = (new_postgres(), new_postgres());
    let old = home_on(Some(&first));
    let backup = back_up_while_busy(&old).await;

    // The backup's own configuration names the database that is still in use.
    let careless = crate::home();
    assert_eq!(careless.json(&["restore", &backup, "--replace"]).await["ok"], false);
    assert!(!careless.dir().join("config.toml").exists());
    assert_eq!(old.ok(&["status"]).await["drains"], json!([]));

    restore_holds_firing_until_the_release(&home_on(Some(&second)), &backup).await;
    restore_holds_firing_until_the_release(&home_on(None), &backup).await;
}

#[tokio::test]
#[ignore = "needs scripts/with-postgres"]
async fn a_plan_in_a_folder_stays_with_the_node_that_restored_it_to_postgres() {
    let (old, new) = (home_on(None), home_on(Some(&new_postgres())));
    fs::create_dir(old.work_dir().join(".git")).unwrap();
    old.ok(&["add", "2090-01-01 09:00", "pwd", "--script", "--name", "here"]).await;
    let backup = old.ok(&["backup"]).await["path"].take();
    new.ok(&["restore", backup.as_str().unwrap()]).await;
    let node = fs::read_to_string(new.dir().join("node")).unwrap();
    let warning = format!("folder of node {}", node.trim());
    new.until(&["show", "here"], |reply| reply["warnings"].to_string().contains(&warning)).await;
}
