//! The daemon's life: one to a home, started on demand, and stopped for good.

mod backup;
mod bad_storage;
mod doctor;
mod lost_home;
mod old_databases;
mod operating;
mod released;
mod service;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rota_testkit::home::eventually;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::home;

const ADD: &[&str] = &["add", "in 1 hour", "hi", "--notify"];

#[tokio::test]
async fn a_served_daemon_records_itself_logs_json_and_leaves_on_either_signal() {
    for signal in [Signal::TERM, Signal::INT] {
        let home = home();
        let mut serve = home.spawn(&["serve", "--listen", "127.0.0.1:0", "--json"]);
        serve.says("ready").await;
        let path = home.dir().join("daemon.json");
        let record: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        assert_eq!(record["pid"], home.daemon_pid().unwrap().as_raw_pid());
        let health = format!("{}/healthz", record["url"].as_str().unwrap());
        assert_eq!(rota_testkit::http::client().get(health).send().await.unwrap().status(), 200);
        assert_eq!(fs::metadata(home.dir()).unwrap().permissions().mode() & 0o777, 0o700);

        home.signal_daemon(Signal::HUP);
        serve.says("configuration reloaded").await;
        home.signal_daemon(signal);
        let outcome = serve.finish().await;
        assert_eq!((outcome.code, path.exists()), (Some(0), false));
        assert_eq!(outcome.json()["url"], record["url"]);
        assert!(outcome.stderr.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
    }
}

#[tokio::test]
async fn a_second_daemon_says_who_holds_the_home_and_disturbs_nothing() {
    let home = home();
    home.start().await;
    let second = home.run(&["serve"]).await;
    assert_eq!(second.code, Some(1));
    assert!(second.stderr.contains(&format!("pid {}", home.daemon_pid().unwrap())), "{second:#?}");
    assert!(home.dir().join("daemon.json").exists());
    assert_eq!(home.ok(&["status"]).await["running"], true);
}

#[tokio::test]
async fn two_homes_run_side_by_side() {
    let (first, second) = (home(), home());
    assert_ne!(first.start().await, second.start().await);
}

#[tokio::test]
async fn commands_that_race_share_one_daemon() {
    let home = home();
    for command in Vec::from_iter((0..8).map(|_| home.spawn(ADD))) {
        let outcome = command.finish().await;
        assert_eq!(outcome.code, Some(0), "{outcome:#?}");
    }
    assert_eq!(home.ok(&["status"]).await["plans"]["active"], 8);
    assert_eq!(home.log().matches("\"ready\"").count(), 1);
}

#[tokio::test]
async fn after_a_crash_a_read_starts_nothing_and_a_change_does() {
    let home = home();
    home.ok(ADD).await;
    home.kill().await;
    let list = home.run(&["list", "--json"]).await;
    assert_eq!(list.json()["plans"][0]["name"], "hi");
    assert!(list.stderr.contains("the daemon is not running"));
    assert_eq!(home.ok(&["status"]).await["running"], false);
    assert_eq!(home.daemon_pid(), None);
    home.ok(ADD).await;
    assert!(home.daemon_pid().is_some());
}

#[tokio::test]
async fn a_stopped_daemon_stays_stopped_until_it_is_started() {
    let home = home();
    home.ok(ADD).await;
    assert_eq!(home.ok(&["stop"]).await["stopped"], true);
    assert_eq!(home.json(ADD).await["error"]["code"], "unavailable");
    assert_eq!(home.daemon_pid(), None);
    home.start().await;
    home.kill().await;
    home.ok(ADD).await;
}

#[tokio::test]
async fn stopping_lets_a_running_script_end() {
    let home = home();
    let (started, go) = (home.work_dir().join("started"), home.work_dir().join("go"));
    let script = ": > started; until [ -e go ]; do sleep 0.05; done; echo done";
    home.ok(&["add", "now", script, "--script", "--project", "."]).await;
    eventually("the script has started", || started.exists()).await;
    let stop = home.spawn(&["stop"]);
    eventually("the daemon is stopping", || home.log().contains("stopping")).await;
    fs::write(go, "").unwrap();
    assert_eq!(stop.finish().await.code, Some(0));
    assert_eq!(home.ok(&["runs"]).await["runs"][0]["status"], "succeeded");
}

#[tokio::test]
async fn a_failed_start_shows_the_daemons_own_reason() {
    let (home, taken) = (home(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap();
    home.configure(format!("listen = '{address}'"));
    let outcome = home.run(ADD).await;
    assert_eq!(outcome.code, Some(1));
    assert!(outcome.stderr.contains(&format!("cannot listen on {address}")), "{outcome:#?}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_detached_daemon_has_only_the_variables_that_it_needs() {
    let mut home = home();
    home.set_env("NAMED", "1");
    home.set_env("UNRELATED", "1");
    home.configure("projects.default.env.A = 'env:NAMED'");
    home.start().await;
    let environ =
        fs::read_to_string(format!("/proc/{}/environ", home.daemon_pid().unwrap())).unwrap();
    let names: Vec<_> =
        environ.split('\0').filter_map(|pair| Some(pair.split_once('=')?.0)).collect();
    assert_eq!(names, ["HOME", "NAMED", "PATH", "ROTA_HOME", "TZ"]);
}

#[tokio::test]
async fn mcp_starts_the_daemon_only_for_a_change_and_outlives_it() {
    let home = home();
    let mut mcp = home.command(&["mcp"]).spawn().unwrap();
    let mut input = mcp.stdin.take().unwrap();
    let mut output = BufReader::new(mcp.stdout.take().unwrap()).lines();
    let mut ask = async |method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        input.write_all(format!("{request}\n").as_bytes()).await.unwrap();
        let line = output.next_line().await.unwrap().unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"]["structuredContent"].take()
    };
    let client = json!({"name": "test", "version": "1"});
    ask(
        "initialize",
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
    )
    .await;
    let list = json!({"name": "cron_manage", "arguments": {"mode": "list"}});
    assert_eq!(ask("tools/call", list.clone()).await["plans"], json!([]));
    assert_eq!(home.daemon_pid(), None);

    for id in ["first", "second"] {
        let create = json!({"mode": "create", "request_id": id, "name": id, "when": "in 1 hour",
                            "run_as": "notify", "instructions": id});
        let created = ask("tools/call", json!({"name": "cron_manage", "arguments": create})).await;
        assert_eq!(created["ok"], true, "{created}");
        home.kill().await;
    }
    assert_eq!(ask("tools/call", list).await["plans"].as_array().unwrap().len(), 2);
}
