//! `rota doctor`.

use std::fs;
use std::os::unix::fs::FileExt;

use rota_testkit::home::Home;
use rota_testkit::http::ClosedPort;
use rota_testkit::mcp_server::McpServer;
use rota_testkit::model_server::{Answer, ModelServer};
use rota_testkit::sink::Sink;
use serde_json::{Value, json};

use super::operating::agent_config;

/// The exit status, and the checks. Every check that is not ok must have a fix.
async fn doctor(home: &Home) -> (i32, Vec<Value>) {
    doctor_with(home, &[]).await
}

async fn doctor_with(home: &Home, flags: &[&str]) -> (i32, Vec<Value>) {
    let outcome = home.run(&[&["doctor", "--json"], flags].concat()).await;
    let checks = outcome.json()["checks"].as_array().unwrap().clone();
    for check in &checks {
        assert_eq!(check["status"] == "ok", check["fix"].is_null(), "{check}");
    }
    (outcome.code.unwrap(), checks)
}

/// Asserts that a check of this name has this status, and mentions `text`.
fn expect(checks: &[Value], name: &str, status: &str, text: &str) {
    let is_it =
        |it: &Value| it["name"] == name && it["status"] == status && it.to_string().contains(text);
    assert!(checks.iter().any(is_it), "no {status} {name} with {text:?} in {checks:#?}");
}

#[tokio::test]
async fn a_sound_home_passes_and_nothing_is_started_called_or_sent() {
    let (model, tools, sink) =
        (ModelServer::start().await, McpServer::start().await, Sink::start().await);
    let home = crate::home();
    let channel = format!("[channels.team]\nkind = 'webhook'\nurl = '{}'", sink.url());
    home.configure(agent_config(&model, &tools) + &channel);
    let (code, checks) = doctor(&home).await;
    for name in [
        "configuration",
        "sandbox",
        "clock",
        "database",
        "provider local",
        "MCP server shop",
        "channel team",
    ] {
        expect(&checks, name, "ok", "");
    }
    assert!(checks.iter().any(|check| check["name"] == "zone data"));
    expect(&checks, "daemon", "warning", "rota start");
    expect(&checks, "service", "warning", "rota service install");
    assert_eq!((code, home.daemon_pid(), home.dir().join("store.db").exists()), (0, None, false));
    assert_eq!((model.received().len(), tools.calls().len(), sink.received().len()), (0, 0, 0));
}

#[tokio::test]
async fn each_fault_is_named_with_its_fix_and_no_secret() {
    let (home, closed) = (crate::home(), ClosedPort::reserve());
    let down = closed.origin();
    home.configure(format!(
        "projects.shop = {{ dir = '~/gone', read_paths = ['~/lost'] }}
         providers.down = {{ kind = 'openai-chat', base_url = '{down}', api_key = 'hunter2hunter2' }}
         providers.keyless = {{ kind = 'openai-chat', base_url = '{down}', api_key = 'secret:key' }}
         mcp_servers.files.command = 'no-such-server'
         channels.team = {{ kind = 'webhook', url = '{down}/hunter2' }}
         channels.desk = {{ kind = 'desktop', command = 'no-such-notifier' }}"
    ));
    let (code, checks) = doctor(&home).await;
    assert_eq!(code, 1);
    expect(&checks, "configuration", "failed", "rota secret set key");
    expect(&checks, "configuration", "failed", "[projects.shop]");
    expect(&checks, "configuration", "failed", "there is no folder");
    expect(&checks, "provider down", "failed", "[providers.down]");
    expect(&checks, "MCP server files", "failed", "install it");
    expect(&checks, "channel team", "failed", "cannot connect");
    expect(&checks, "channel desk", "failed", "no-such-notifier");
    let shown = home.run(&["doctor"]).await.stdout;
    assert!(
        shown.contains("7 faults") && shown.contains("fix: ") && !shown.contains("hunter2"),
        "{shown}"
    );

    home.configure("timezon = 'UTC'");
    expect(&doctor(&home).await.1, "configuration", "failed", "did you mean timezone");
}

#[tokio::test]
async fn a_channel_that_connects_and_refuses_messages_fails() {
    let (home, sink) = (crate::home(), Sink::start().await);
    home.configure(format!(
        "listen = '127.0.0.1:0'\nchannels.team = {{ kind = 'webhook', url = '{}' }}",
        sink.url()
    ));
    sink.script([410]);
    home.ok(&["add", "now", "hi", "--notify", "--deliver", "team"]).await;
    home.until(&["status"], |status| status["failed_deliveries"] == 1).await;
    let (_, checks) = doctor(&home).await;
    expect(&checks, "channel team", "failed", "410");
    expect(&checks, "daemon", "ok", "running");
    expect(&checks, "database", "ok", "is intact");
}

#[tokio::test]
async fn a_damaged_or_unreachable_database_fails() {
    let (home, closed) = (crate::home(), ClosedPort::reserve());
    home.ok(&["add", "daily at 09:00", "hi", "--notify"]).await;
    let backup = home.ok(&["backup"]).await["path"].as_str().unwrap().to_owned();
    let damaged = crate::home();
    damaged.configure("");
    let path = damaged.dir().join("store.db");
    fs::copy(backup, &path).unwrap();
    let file = fs::File::options().write(true).open(path).unwrap();
    // The last page is one that opening the database never reads.
    file.write_all_at(&[0xff; 4096], file.metadata().unwrap().len() - 4096).unwrap();
    expect(&doctor(&damaged).await.1, "database", "failed", "restore");

    damaged.configure(format!("database = '{}/rota'", closed.origin().replace("http", "postgres")));
    expect(&doctor(&damaged).await.1, "database", "failed", "cannot be reached");
}

#[tokio::test]
async fn the_checks_use_the_daemons_variables_and_not_the_shells() {
    let (mut home, model, closed) =
        (crate::home(), ModelServer::start().await, ClosedPort::reserve());
    home.configure("providers.local = { kind = 'openai-chat', base_url = 'env:LOCAL_URL' }");
    for (daemons, shells, status) in
        [(closed.origin(), model.base_url(), "failed"), (model.base_url(), closed.origin(), "ok")]
    {
        home.set_env("LOCAL_URL", &daemons);
        home.ok(&["restart"]).await;
        home.set_env("LOCAL_URL", &shells);
        let (_, checks) = doctor(&home).await;
        expect(&checks, "provider local", status, "");
        expect(&checks, "daemon", "warning", "LOCAL_URL");
    }
}

#[tokio::test]
async fn a_live_check_calls_each_provider_once_within_the_budget_and_says_what_it_cost() {
    let home = crate::home();
    let (good, mute, locked) =
        (ModelServer::start().await, ModelServer::start().await, ModelServer::start().await);
    let configure = |day_usd: f64| {
        let providers =
            [("good", &good), ("mute", &mute), ("locked", &locked)].map(|(name, it)| {
                format!(
                    "[providers.{name}]\nkind = 'openai-chat'\nbase_url = '{}'
                 models.large = {{ input_usd_per_mtok = 900, output_usd_per_mtok = 900 }}
                 models.small = {{ input_usd_per_mtok = 100, output_usd_per_mtok = 100 }}\n",
                    it.base_url()
                )
            });
        home.configure(format!("budget.day_usd = {day_usd}\n{}", providers.concat()));
    };
    configure(100.0);
    good.script([Answer::call("rota__finish", json!({"status": "nothing_new"})).tokens(250, 50)]);
    mute.script([Answer::text("Hello.")]);
    locked.script([Answer::error(401, "invalid_api_key")]);
    let (code, checks) = doctor_with(&home, &["--live"]).await;
    expect(&checks, "call to good", "ok", "small used 300 tokens for $0.03");
    expect(&checks, "call to mute", "warning", "did not call the tool");
    expect(&checks, "call to locked", "failed", "401");
    assert_eq!(code, 1);
    assert_eq!(good.received()[0].body["tools"].as_array().unwrap().len(), 1);
    assert!(home.run(&["usage"]).await.stdout.contains("$0.0"));
    assert_eq!(home.ok(&["list"]).await["plans"], json!([]));

    configure(0.01);
    expect(&doctor_with(&home, &["--live"]).await.1, "call to good", "failed", "budget");
    assert_eq!([&good, &mute, &locked].map(|it| it.received().len()), [1, 1, 1]);
}
