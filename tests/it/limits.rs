//! Input past a stated limit is refused by name, stores nothing, and leaves the interface working.

use rota_testkit::home::Home;
use rota_testkit::http::client;
use serde_json::{Value, json};

use crate::mcp_agent::{Agent, Era, Served};

#[tokio::test]
async fn deep_or_long_arguments_are_refused_and_the_session_goes_on() {
    let served = Served::start().await;
    let mut agent = Agent::on_stdio(&served, Era::Handshake).await;
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    let mut call = async |arguments: Value| {
        let params = json!({"name": "cron_manage", "arguments": arguments});
        agent.ask("tools/call", params).await["result"]["structuredContent"].take()
    };
    for (field, value, limit) in [
        ("policy", nested(40), "32 levels"),
        ("policy", nested(124), "32 levels"),
        ("instructions", json!("x".repeat(900 << 10)), "limit"),
        ("tools", json!(vec!["x"; 100_000]), "200 items"),
    ] {
        let mut plan =
            json!({"mode": "create", "request_id": "r", "when": "in 1 hour", "instructions": "i"});
        plan[field] = value;
        let error = &call(plan).await["error"];
        assert_eq!(error["code"], "invalid_request", "{error}");
        assert!(error["message"].as_str().unwrap().contains(limit), "{error}");
    }
    assert_eq!(call(json!({"mode": "list"})).await["plans"], json!([]));
}

#[tokio::test]
async fn a_token_is_held_to_the_configured_rate_and_number_of_plans() {
    let home = Home::new(env!("CARGO_BIN_EXE_rota"));
    home.configure(
        "listen = '127.0.0.1:0'\nlimits = {requests_per_minute = 8, plans_per_caller = 1}",
    );
    let url = format!("{}/v1/plans", home.start().await);
    let token = home.ok(&["token", "create", "t", "--scope", "all"]).await["token"].take();
    let post = async |body: String| {
        let request = client().post(&url).bearer_auth(token.as_str().unwrap());
        let request = request.header("content-type", "application/json").body(body);
        request.send().await.unwrap().status().as_u16()
    };
    let plan = json!({"run_as": "notify", "when": "in 1 hour", "instructions": "i"}).to_string();
    assert_eq!(post("[".repeat(500_000)).await, 400);
    let mut statuses = Vec::new();
    for _ in 0..9 {
        statuses.push(post(plan.clone()).await);
    }
    assert_eq!(statuses, [201, 403, 403, 403, 403, 403, 403, 403, 429]);
    assert_eq!(home.ok(&["list"]).await["plans"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn an_rrule_set_may_be_as_long_as_the_manual_says() {
    let home = crate::home();
    let set = |dates: usize| {
        let left_out = (0..dates).map(|n| format!("\nEXDATE:{}0101T090000", 3000 + n));
        format!("DTSTART:20300101T090000\nRRULE:FREQ=DAILY{}", left_out.collect::<String>())
    };
    assert!((16_000..=16 << 10).contains(&set(700).len()));
    home.ok(&["add", &set(700), "Hi", "--notify"]).await;
    let refusal = home.json(&["add", &set(720), "Hi", "--notify"]).await;
    assert!(refusal["error"]["message"].as_str().unwrap().contains("16 KiB"), "{refusal}");
}
