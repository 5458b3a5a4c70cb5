//! Draining, stopping, monitoring and the audit trail.

use rota_testkit::home::{Home, eventually};
use rota_testkit::http::client;
use rota_testkit::mcp_server::McpServer;
use rota_testkit::model_server::{Answer, ModelServer};
use rustix::process::Signal;
use serde_json::{Value, json};

/// The configuration of a home whose agents use these two mocks.
pub fn agent_config(model: &ModelServer, tools: &McpServer) -> String {
    format!(
        "listen = '127.0.0.1:0'\n\
         [providers.local]\nkind = 'openai-chat'\nbase_url = '{}'\n\
         models.small = {{ input_usd_per_mtok = 1, output_usd_per_mtok = 1 }}\n\
         [mcp_servers.shop]\nurl = '{}'\n",
        model.base_url(),
        tools.url()
    )
}

/// A home whose one run is inside an unsafe call, and would then ask its model once more.
async fn in_a_call() -> (Home, ModelServer, McpServer) {
    let (home, model, tools) =
        (crate::home(), ModelServer::start().await, McpServer::start().await);
    home.configure(agent_config(&model, &tools));
    model.script([Answer::call("shop__hold", json!({})), Answer::text("Done.")]);
    home.ok(&["add", "now", "Hold", "--name", "job", "--permission", "auto"]).await;
    tools.wait_for_calls(1).await;
    (home, model, tools)
}

async fn token(home: &Home, scope: &str) -> String {
    let reply =
        home.ok(&["token", "create", scope, "--scope", scope, "--max-permission", "auto"]).await;
    reply["token"].as_str().unwrap().to_owned()
}

fn has_succeeded(reply: &Value) -> bool {
    reply["runs"][0]["status"] == "succeeded"
}

#[tokio::test]
async fn a_drain_waits_for_the_step_refuses_runs_and_is_released() {
    let (home, model, tools) = in_a_call().await;
    let drain = home.spawn(&["drain", "--for", "1h", "--json"]);
    let status = home.until(&["status"], |status| status["drains"] != json!([])).await;
    let url = format!("{}/v1/plans/job/runs", status["url"].as_str().unwrap());
    let refusal = client().post(url).bearer_auth(token(&home, "all").await).send().await.unwrap();
    assert_eq!(refusal.status(), 409);
    assert_eq!(refusal.json::<Value>().await.unwrap()["error"]["code"], "draining");

    tools.release();
    assert_eq!(drain.finish().await.json()["running"], 0);
    assert_eq!(home.ok(&["runs"]).await["runs"][0]["status"], "queued");
    assert_eq!(model.received().len(), 1);
    assert!(home.run(&["status"]).await.stdout.contains("drained until"));

    home.ok(&["release"]).await;
    home.until(&["runs"], has_succeeded).await;
    assert_eq!(tools.count("hold"), 1);
}

#[tokio::test]
async fn draining_starts_no_daemon() {
    let home = crate::home();
    assert_eq!(home.json(&["drain"]).await["error"]["code"], "unavailable");
    assert_eq!(home.daemon_pid(), None);
}

#[tokio::test]
async fn sigterm_lets_the_step_end_and_the_next_start_resumes() {
    let (home, model, tools) = in_a_call().await;
    home.signal_daemon(Signal::TERM);
    eventually("the daemon is stopping", || home.log().contains("stopping")).await;
    tools.release();
    eventually("the daemon is gone", || home.daemon_pid().is_none()).await;
    assert_eq!(model.received().len(), 1);

    home.start().await;
    home.until(&["runs"], has_succeeded).await;
    assert_eq!(tools.count("hold"), 1);
    for line in home.log().lines() {
        let entry: Value = serde_json::from_str(line).unwrap();
        assert!(
            ["timestamp", "level", "message"].iter().all(|key| entry[key].is_string()),
            "{line}"
        );
    }
}

#[tokio::test]
async fn sigterm_does_not_wait_for_a_call_that_never_ends() {
    let (home, _model, tools) = in_a_call().await;
    home.signal_daemon(Signal::TERM);
    eventually("the daemon is gone", || home.daemon_pid().is_none()).await;
    home.start().await;
    home.until(&["runs"], |reply| reply["runs"][0]["reason"] == "in_doubt").await;
    assert_eq!(tools.count("hold"), 1);
}

#[tokio::test]
async fn metrics_need_their_scope_and_healthz_needs_nothing() {
    let home = crate::home();
    home.configure("listen = '127.0.0.1:0'");
    home.ok(&["add", "now", "hi", "--notify", "--wait"]).await;
    let url = home.start().await;
    let get = |path: &str| client().get(format!("{url}{path}"));
    assert_eq!(get("/healthz").send().await.unwrap().status(), 200);
    assert_eq!(get("/metrics").send().await.unwrap().status(), 401);
    let reader = token(&home, "plans.read").await;
    assert_eq!(get("/metrics").bearer_auth(reader).send().await.unwrap().status(), 403);

    let monitor = token(&home, "settings.read").await;
    let page = get("/metrics").bearer_auth(monitor).send().await.unwrap();
    assert!(
        page.headers()["content-type"].to_str().unwrap().starts_with("text/plain; version=0.0.4")
    );
    let text = page.text().await.unwrap();
    assert!(text.contains("\nrota_runs_finished_total{status=\"succeeded\"} 1\n"), "{text}");
    let manual = include_str!("../../../docs/operations.md");
    for line in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")) {
        let name = line.split(' ').next().unwrap();
        assert!(name.starts_with("rota_") && manual.contains(&format!("`{name}")), "{name}");
    }
}

#[tokio::test]
async fn the_audit_trail_is_read_without_a_daemon_and_holds_no_secret() {
    let home = crate::home();
    home.configure("listen = '127.0.0.1:0'");
    home.ok(&["add", "daily at 09:00", "the launch code", "--notify", "--name", "job"]).await;
    home.ok(&["pause", "job"]).await;
    let token = token(&home, "all").await;
    home.ok(&["stop"]).await;

    let shown = home.run(&["audit"]).await.stdout;
    for part in ["owner", "create_plan", "job; revision 2; changed enabled", "create_token"] {
        assert!(shown.contains(part), "no {part} in {shown}");
    }
    assert!(!shown.contains(&token) && !shown.contains("launch"), "{shown}");
    assert_eq!(home.ok(&["audit", "job"]).await["entries"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn each_shells_completions_know_the_commands_and_their_flags() {
    let home = crate::home();
    for shell in ["bash", "zsh", "fish"] {
        let script = home.run(&["completions", shell]).await.stdout;
        assert!(
            ["drain", "no-wait", "uninstall"].iter().all(|word| script.contains(word)),
            "{shell}"
        );
    }
}

#[tokio::test]
async fn after_a_stop_the_databases_one_file_holds_everything() {
    let (home, other) = (crate::home(), crate::home());
    home.ok(&["add", "daily at 09:00", "Stretch", "--notify", "--name", "kept"]).await;
    home.ok(&["stop"]).await;
    other.configure("listen = '127.0.0.1:0'");
    std::fs::copy(home.dir().join("store.db"), other.dir().join("store.db")).unwrap();
    assert_eq!(other.ok(&["list"]).await["plans"][0]["name"], "kept");
}
