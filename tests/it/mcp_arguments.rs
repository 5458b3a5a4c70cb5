//! Arguments as models send them. `tests/cases/README.md` explains the files.

use rota_api::tool::manage_spec;
use serde_json::{Value, json};

use crate::mcp_agent::{Agent, Era, Served, over};

fn contains(actual: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(fields) => fields.iter().all(|(name, value)| contains(&actual[name], value)),
        _ => actual == expected,
    }
}

fn is_met(case: &Value, result: &Value) -> bool {
    if case["plan"].is_object() {
        return result["ok"] == true && contains(&result["plan"], &case["plan"]);
    }
    let error = &result["error"];
    let mut fields = error["fields"].as_array().into_iter().flatten();
    let hint = case["hint"].as_str().unwrap_or_default();
    error["code"] == "invalid_request"
        && error["example"]["mode"] == "create"
        && fields.clone().any(|f| case["refused"].is_null() || f["field"] == case["refused"])
        && fields.any(|f| f["message"].as_str().unwrap().contains(hint))
        && case["never"].as_str().is_none_or(|never| !result.to_string().contains(never))
}

async fn check(cases: &str) {
    let served = Served::start().await;
    let mut agent = Agent::on_stdio(&served, Era::Stateless).await;
    let (mut unmet, mut accepted) = (Vec::new(), 0);
    for (n, line) in cases.lines().enumerate() {
        let case: Value = serde_json::from_str(line).unwrap();
        let base = json!({"mode": "create", "request_id": n.to_string(), "name": "n", "instructions": "i"});
        let result = agent.manage(over(base, case["create"].clone())).await;
        accepted += usize::from(result["ok"] == true);
        if !is_met(&case, &result) {
            unmet.push(format!("{}: {result}", case["about"]));
        }
    }
    assert!(unmet.is_empty(), "{}", unmet.join("\n"));
    let stored = agent.view(json!({"mode": "list", "all": true, "limit": 50})).await;
    assert_eq!(stored["plans"].as_array().unwrap().len(), accepted);
}

#[tokio::test]
async fn harmless_sloppiness_is_understood_and_the_rest_is_refused() {
    check(include_str!("../cases/tool-arguments.jsonl")).await;
}

#[tokio::test]
async fn so_it_is_for_the_tools_own_arguments_and_the_rarer_settings() {
    check(include_str!("../cases/tool-arguments-more.jsonl")).await;
}

#[tokio::test]
async fn every_example_that_a_model_is_shown_works() {
    let served = Served::start().await;
    let mut agent = Agent::on_stdio(&served, Era::Handshake).await;
    let spec = manage_spec();
    let described = serde_json::from_str(spec.description.split_once("Example: ").unwrap().1);
    let created = agent.manage(described.unwrap()).await;
    let mut known = json!({"plan_id": created["plan"]["plan_id"], "expected_revision": 1});

    let phrases = spec.input_schema["properties"]["when"]["description"].as_str().unwrap();
    for when in phrases.split('\'').skip(1).step_by(2) {
        assert_eq!(
            agent.view(json!({"mode": "preview", "when": when})).await["ok"],
            true,
            "{when}"
        );
    }
    for mode in
        "options list view create update run_now runs view_run preview cancel delete".split(' ')
    {
        let refused = agent.manage(json!({"mode": mode, "xyzzy": 1, "request_id": mode})).await;
        let mut example = refused["error"]["example"].clone();
        known["request_id"] = mode.into();
        for (name, value) in example.as_object_mut().unwrap() {
            *value = known.get(name).unwrap_or(value).clone();
        }
        let result = agent.manage(example).await;
        assert_eq!(result["ok"], true, "{mode}: {result}");
        match mode {
            "update" => known["expected_revision"] = result["plan"]["revision"].clone(),
            "run_now" => known["run_id"] = result["run_id"].clone(),
            _ => {}
        }
    }
}
