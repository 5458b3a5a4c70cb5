//! Commands about agent runs, against a mock model and a mock MCP server.

use rota_testkit::home::Home;
use rota_testkit::mcp_server::McpServer;
use rota_testkit::model_server::{Answer, Gate, ModelServer};
use serde_json::json;

pub async fn agent_home() -> (Home, ModelServer, McpServer) {
    let (home, model, tools) =
        (crate::home(), ModelServer::start().await, McpServer::start().await);
    home.configure(format!(
        "[providers.local]\nkind = 'openai-chat'\nbase_url = '{}'\n\
         models.small = {{ input_usd_per_mtok = 100, output_usd_per_mtok = 100 }}\n\
         [mcp_servers.shop]\nurl = '{}'\nread_tools = ['read']",
        model.base_url(),
        tools.url()
    ));
    (home, model, tools)
}

async fn latest_run(home: &Home) -> String {
    home.ok(&["runs"]).await["runs"][0]["run_id"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_wait_says_what_to_type_and_approving_shows_the_exact_calls() {
    let (home, model, tools) = agent_home().await;
    model.script([Answer::call("shop__write", json!({"price": 5})), Answer::text("Repriced.")]);
    let mut waiting = home.spawn(&["add", "now", "Reprice", "--wait"]);
    let said = waiting.says("rota deny ").await.to_owned();
    let run = latest_run(&home).await;
    assert!(said.contains(&format!("rota approve {} --digest ", &run[..8])), "{said}");

    assert_eq!(home.json(&["approve", &run, "--digest", "other"]).await["ok"], false);
    assert_eq!(tools.count("write"), 0);
    assert!(home.run(&["approve", &run]).await.stdout.contains(r#"shop__write {"price":5}"#));
    let outcome = waiting.finish().await;
    assert_eq!((outcome.code, &*outcome.stdout, tools.count("write")), (Some(0), "Repriced.\n", 1));
    assert!(home.run(&["usage"]).await.stdout.contains("local/small"));
}

#[tokio::test]
async fn a_servers_question_is_answered_with_json() {
    let (home, model, _tools) = agent_home().await;
    model.script([Answer::call("shop__ask", json!({})), Answer::text("Done.")]);
    let mut waiting = home.spawn(&["add", "now", "Ask", "--permission", "auto", "--wait"]);
    waiting.says("--answer JSON").await;
    let run = latest_run(&home).await;
    home.ok(&["approve", &run, "--answer", r#"{"name": "Ada"}"#]).await;
    assert_eq!(waiting.finish().await.code, Some(0));
    assert!(home.run(&["log", &run]).await.stdout.contains("hello Ada"));
}

#[tokio::test]
async fn a_wait_survives_the_death_of_the_daemon() {
    let (home, model, _tools) = agent_home().await;
    let never = Gate::default();
    model.script([Answer::text("lost").held_by(&never), Answer::text("Back.")]);
    let mut waiting = home.spawn(&["add", "now", "Hello", "--wait", "--json"]);
    model.wait_for(1).await;
    home.kill().await;
    waiting.says("the daemon is not running").await;
    home.start().await;
    assert_eq!(waiting.finish().await.json()["run"]["output"], "Back.");
}

#[tokio::test]
async fn a_call_in_doubt_is_resolved_by_hand() {
    let (home, model, tools) = agent_home().await;
    model.script([Answer::call("shop__hold", json!({})), Answer::text("Done.")]);
    let mut waiting = home.spawn(&["add", "now", "Hold", "--permission", "auto", "--wait"]);
    tools.wait_for_calls(1).await;
    home.crash_and_restart().await;
    waiting.says("--abandon").await;
    home.ok(&["resolve", &latest_run(&home).await, "--happened"]).await;
    assert_eq!((&*waiting.finish().await.stdout, tools.count("hold")), ("Done.\n", 1));
}

#[tokio::test]
async fn a_rehearsal_shows_the_prompt_and_the_calls_and_makes_none() {
    let (home, model, tools) = agent_home().await;
    model.script([Answer::call("shop__write", json!({})), Answer::text("Would do.")]);
    home.ok(&["add", "daily at 09:00", "Reprice everything", "--name", "job", "--paused"]).await;
    let shown = home.run(&["run", "job", "--rehearse"]).await.stdout;
    for part in
        ["Reprice everything", "Tools: ", "→ shop__write", "local/small", "$0.02", "Would do."]
    {
        assert!(shown.contains(part), "no {part} in {shown}");
    }
    assert_eq!(tools.count("write"), 0);
    assert!(home.run(&["tools", "job"]).await.stdout.contains("asks first"));
}

#[tokio::test]
async fn a_runs_thread_is_continued_archived_and_restored() {
    let (home, model, _tools) = agent_home().await;
    model.script([Answer::text("One."), Answer::text("Two.")]);
    home.ok(&["add", "now", "Count", "--wait"]).await;
    let run = latest_run(&home).await;
    assert_eq!(home.run(&["say", &run, "Go on", "--wait"]).await.stdout, "Two.\n");
    home.ok(&["threads", "archive", &run]).await;
    assert_eq!(home.ok(&["threads"]).await["threads"], json!([]));
    home.ok(&["threads", "restore", &run]).await;
    assert_eq!(home.ok(&["threads", "list"]).await["threads"][0]["turns"], 2);
}

#[tokio::test]
async fn cancelling_ends_a_followed_log() {
    let (home, model, _tools) = agent_home().await;
    let never = Gate::default();
    model.script([Answer::text("lost").held_by(&never)]);
    home.ok(&["add", "now", "Hello"]).await;
    model.wait_for(1).await;
    let run = latest_run(&home).await;
    let log = home.spawn(&["log", &run, "-f", "--json"]);
    home.ok(&["cancel", &run]).await;
    let log = log.finish().await.json();
    assert_eq!(
        (&log["run"]["status"], &log["events"][0]["index"]),
        (&json!("cancelled"), &json!(0))
    );
}

/// The arguments of the command in the newest notice that begins with `rota VERB`.
async fn command_in_notice(home: &Home, verb: &str) -> Option<Vec<String>> {
    let inbox = home.ok(&["inbox"]).await;
    let mut quoted = inbox["items"][0]["text"].as_str().unwrap().split('`');
    let command = quoted.find(|it| it.starts_with(&format!("rota {verb} ")))?;
    Some(command.split(' ').skip(1).map(Into::into).collect())
}

#[tokio::test]
async fn the_commands_in_a_notice_decide_only_what_it_showed() {
    let (home, model, tools) = agent_home().await;
    let write = |text: String| Answer::call("shop__write", json!({"text": text}));
    let vanish = || Answer::call("shop__vanish", json!({}));
    model.script([write("first".into()), write("long".repeat(300)), vanish()]);
    home.ok(&["add", "now", "Write"]).await;
    let notices = async |count| {
        home.until(&["inbox"], |it| it["items"].as_array().unwrap().len() == count).await
    };
    let run = async |command: &[String]| {
        home.json(&Vec::from_iter(command.iter().map(String::as_str))).await
    };
    let command = async |verb| command_in_notice(&home, verb).await.unwrap();

    notices(1).await;
    let (approve, deny) = (command("approve").await, command("deny").await);
    assert_eq!(run(&approve).await["ok"], true);
    notices(2).await;
    for stale in [&approve, &deny] {
        assert_eq!(run(stale).await["error"]["code"], "not_waiting");
    }
    assert_eq!(command_in_notice(&home, "approve").await, None, "the call was cut short");
    assert_eq!(run(&command("deny").await).await["ok"], true);
    assert_eq!(tools.count("write"), 1);

    notices(3).await;
    run(&command("approve").await).await;
    notices(4).await;
    let resolve = [command("resolve").await, vec!["--retry".into()]].concat();
    let shown = home.json(&["log", &resolve[1]]).await["run"]["waiting_for"]["digest"].take();
    assert!(shown.as_str().unwrap().starts_with(&resolve[3]));
    assert_eq!(run(&resolve).await["ok"], true);
    notices(5).await;
    assert_eq!(run(&resolve).await["error"]["code"], "not_waiting");
    assert_eq!(tools.count("vanish"), 2);
}
