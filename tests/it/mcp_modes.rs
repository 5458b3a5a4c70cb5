//! Every mode of the tool, on each transport and in each protocol era.

use rota_testkit::model_server::{Answer, Gate};
use serde_json::{Value, json};

use crate::mcp_agent::{Agent, Era, Served, code, over};

async fn a_plans_whole_life(mut agent: Agent) {
    let listed = agent.ask("tools/list", json!({})).await;
    let names = [0, 1].map(|n| listed["result"]["tools"][n]["name"].clone());
    assert_eq!(names, ["cron_manage", "cron_view"]);

    let options = agent.view(json!({"mode": "options"})).await;
    assert_eq!((&options["timezone"], &options["max_permission"]), (&json!("UTC"), &json!("ask")));
    assert!(options["settings"]["policy"]["verify"].is_string());
    let preview = agent.view(json!({"mode": "preview", "when": "0 9 * * *", "limit": 7})).await;
    assert_eq!(preview["preview"].as_array().unwrap().len(), 7);

    let text = "é".repeat(20_000);
    let create = json!({
        "mode": "create", "request_id": "1", "name": "Long", "run_as": "notify",
        "instructions": text, "when": "2090-01-01T09:00",
    });
    let created = agent.manage(create.clone()).await;
    let plan_id = &created["plan"]["plan_id"];
    assert_eq!(created["preview"][0]["utc"], "2090-01-01T09:00:00Z", "{created}");
    let again = agent.manage(create.clone()).await;
    assert_eq!((&again["replayed"], &again["plan"]["plan_id"]), (&json!(true), plan_id));
    assert_eq!(
        code(&agent.manage(over(create, json!({"name": "Other"}))).await),
        "request_conflict"
    );

    let change = |mode: &str, request_id: &str, revision: u64| json!({"mode": mode, "request_id": request_id, "plan_id": plan_id, "expected_revision": revision});
    let updated = agent.manage(over(change("update", "2", 1), json!({"name": "Longer"}))).await;
    assert_eq!((&updated["plan"]["revision"], &updated["changed"]), (&json!(2), &json!(["name"])));
    let stale = agent.manage(change("run_now", "3", 1)).await;
    assert_eq!(
        (code(&stale), &stale["error"]["current_revision"]),
        ("revision_conflict", &json!(2))
    );
    let viewed = agent.view(json!({"mode": "view", "plan_id": plan_id})).await;
    assert_eq!(viewed["plan"], updated["plan"]);
    for (filter, count) in [
        (json!({"name": "LONGER", "state": "active"}), 1),
        (json!({"enabled": false}), 0),
        (json!({"ended": true}), 0),
        (json!({"target_kind": "own_thread"}), 0),
    ] {
        let list = agent.view(over(json!({"mode": "list"}), filter)).await;
        assert_eq!(list["plans"].as_array().unwrap().len(), count, "{list}");
    }

    let receipt = agent.manage(change("run_now", "4", 2)).await;
    let run_id = &receipt["run_id"];
    assert_eq!(receipt["accepted"], true, "{receipt}");
    let mut page = agent.finished(run_id).await;
    let mut output = String::new();
    loop {
        let part = page["run"]["output"].as_str().unwrap();
        assert!(part.len() <= 16 * 1024);
        output += part;
        let Value::String(cursor) = &page["next_cursor"] else { break };
        page = agent.view(json!({"mode": "view_run", "run_id": run_id, "cursor": cursor})).await;
    }
    assert_eq!(output, text);
    let of_project = |project: &Value| json!({"mode": "runs", "project": project});
    assert_eq!(
        agent.view(of_project(&viewed["plan"]["project"])).await["runs"][0]["run_id"],
        *run_id
    );
    assert_eq!(code(&agent.view(of_project(&json!("nowhere"))).await), "invalid_request");
    let runs = agent.view(json!({"mode": "runs", "plan_id": plan_id})).await;
    assert_eq!((&runs["runs"][0]["run_id"], runs["runs"][0].get("output")), (run_id, None));
    let late = agent.manage(json!({"mode": "cancel", "run_id": run_id})).await;
    assert_eq!(late["run"]["status"], "succeeded");

    assert_eq!(code(&agent.view(change("delete", "5", 2)).await), "invalid_request");
    assert_eq!(agent.manage(change("delete", "5", 2)).await["deleted"], true);
    assert_eq!(code(&agent.view(json!({"mode": "view", "plan_id": plan_id})).await), "not_found");
}

#[tokio::test]
async fn every_mode_works_on_stdio_without_a_handshake() {
    let served = Served::start().await;
    a_plans_whole_life(Agent::on_stdio(&served, Era::Stateless).await).await;
}

#[tokio::test]
async fn every_mode_works_on_stdio_after_a_handshake() {
    let served = Served::start().await;
    a_plans_whole_life(Agent::on_stdio(&served, Era::Handshake).await).await;
}

#[tokio::test]
async fn every_mode_works_on_http_without_a_handshake() {
    let served = Served::start().await;
    a_plans_whole_life(Agent::on_http(&served, Era::Stateless, &["--scope", "all"]).await).await;
}

#[tokio::test]
async fn every_mode_works_on_http_after_a_handshake() {
    let served = Served::start().await;
    a_plans_whole_life(Agent::on_http(&served, Era::Handshake, &["--scope", "all"]).await).await;
}

fn create(request_id: &str, extra: Value) -> Value {
    let plan = json!({"name": "n", "instructions": "i", "when": "2090-01-01T09:00"});
    over(over(plan, json!({"mode": "create", "request_id": request_id})), extra)
}

#[tokio::test]
async fn an_agent_stays_under_its_ceiling_and_its_own_sandbox() {
    let served = Served::start().await;
    let mut agent = Agent::on_stdio(&served, Era::Stateless).await;
    let strong = create("1", json!({"permission": "auto"}));
    assert_eq!(code(&agent.manage(strong.clone()).await), "permission_denied");

    let codex = |mode| json!({"threadId": "t", "x-codex-turn-metadata": {"sandbox_mode": mode}});
    agent.meta = codex("danger-full-access");
    assert_eq!(code(&agent.manage(strong).await), "permission_denied");
    agent.meta = codex("read-only");
    let explicit = agent.manage(create("2", json!({"permission": "ask"}))).await;
    assert_eq!(code(&explicit), "permission_denied");
    assert_eq!(agent.manage(create("3", json!({}))).await["plan"]["permission"], "read-only");

    let mut reader = Agent::on_http(&served, Era::Stateless, &["--scope", "plans.read"]).await;
    assert_eq!(reader.manage(json!({"mode": "list"})).await["ok"], true);
    assert_eq!(code(&reader.manage(create("4", json!({}))).await), "permission_denied");
}

#[tokio::test]
async fn cancel_stops_a_run_that_is_under_way() {
    let served = Served::start().await;
    let gate = Gate::default();
    served.model.script([Answer::text("late").held_by(&gate)]);
    let mut agent = Agent::on_stdio(&served, Era::Handshake).await;
    let plan_id = agent.manage(create("1", json!({}))).await["plan"]["plan_id"].take();
    let run_now =
        json!({"mode": "run_now", "request_id": "2", "plan_id": plan_id, "expected_revision": 1});
    let run_id = agent.manage(run_now).await["run_id"].take();
    served.model.wait_for(1).await;
    assert_eq!(agent.manage(json!({"mode": "cancel", "run_id": run_id})).await["ok"], true);
    assert_eq!(agent.finished(&run_id).await["run"]["status"], "cancelled");
}
