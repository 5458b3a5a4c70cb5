use rota_api::ops::{Done, ViewPlan};
use rota_api::{Error, Reply};
use serde_json::{Value, json};

use crate::fake::{Http, TOKEN, answer, mirror, refusal, service};

/// The mirrored request, without the arguments that were left out.
fn given(body: &Value) -> Value {
    let mut request = body["request"].clone();
    for arguments in request.as_object_mut().unwrap().values_mut() {
        arguments.as_object_mut().unwrap().retain(|_, value| !value.is_null() && *value != false);
    }
    request
}

#[tokio::test]
async fn each_route_reaches_its_operation() {
    let http = Http::start(mirror()).await;
    let decided = |decision| json!({"Decide": {"run": "r", "decision": decision}});
    for (line, body, status, request) in [
        (
            "POST /v1/plans",
            r#"{"request_id": "a", "name": "n", "tools": []}"#,
            201,
            json!({"CreatePlan": {"request_id": "a", "fields": {"name": "n", "tools": []}}}),
        ),
        ("GET /v1/plans?limit=2", "", 200, json!({"ListPlans": {"all": true, "limit": 2}})),
        ("GET /v1/plans?project=shop", "", 200, json!({"ListPlans": {"project": "shop"}})),
        ("GET /v1/plans/my%20plan", "", 200, json!({"ViewPlan": {"plan": "my plan"}})),
        (
            "PATCH /v1/plans/p",
            r#"{"expected_revision": 0, "clear": ["model"]}"#,
            200,
            json!({"UpdatePlan": {"plan": "p", "expected_revision": 0, "fields": {"clear": ["model"]}}}),
        ),
        (
            "DELETE /v1/plans/p?expected_revision=2",
            r#"{"request_id": "a"}"#,
            200,
            json!({"DeletePlan": {"plan": "p", "request_id": "a", "expected_revision": 2}}),
        ),
        ("POST /v1/plans/p/runs", "", 202, json!({"RunNow": {"plan": "p"}})),
        (
            "POST /v1/preview",
            r#"{"when": "now", "count": 3}"#,
            200,
            json!({"Preview": {"count": 3, "fields": {"when": "now"}}}),
        ),
        ("GET /v1/runs?plan_id=p", "", 200, json!({"ListRuns": {"plan": "p", "all": true}})),
        ("GET /v1/runs/r", "", 200, json!({"ViewRun": {"run": "r"}})),
        ("POST /v1/runs/r/cancel", "", 200, json!({"CancelRun": {"run": "r"}})),
        ("POST /v1/runs/r/approve", "", 200, decided(json!({"kind": "approve", "always": false}))),
        (
            "POST /v1/runs/r/approve",
            r#"{"answer": {"size": 2}}"#,
            200,
            decided(json!({"kind": "answer", "content": {"size": 2}})),
        ),
        ("POST /v1/runs/r/deny", "", 200, decided(json!({"kind": "deny"}))),
        ("POST /v1/runs/r/resolve?outcome=retry", "", 200, decided(json!({"kind": "retry"}))),
        ("GET /v1/options", "", 200, json!({"Options": {}})),
        ("GET /v1/threads?archived=1", "", 200, json!({"ListThreads": {"archived": true}})),
        ("GET /v1/usage?days=7", "", 200, json!({"ViewUsage": {"days": 7}})),
    ] {
        let (got, reply) = answer(http.request(line).body(body)).await;
        assert_eq!((got, given(&reply)), (status, request), "{line}");
        assert_eq!(reply["caller"]["identity"], json!({"bearer": TOKEN}));
    }
}

#[tokio::test]
async fn bad_input_is_an_envelope_that_repeats_nothing() {
    let http = Http::start(mirror()).await;
    for (line, body) in [
        ("POST /v1/plans", "{SECRET"),
        ("POST /v1/plans", r#""SECRET""#),
        ("POST /v1/plans", r#"{"requestId": "SECRET"}"#),
        ("POST /v1/plans?name=a", r#"{"name": "b"}"#),
        ("GET /v1/plans?limit=SECRET", ""),
        ("GET /v1/plans?limit=1&limit=2", ""),
        ("GET /v1/plans?SECRET=1", ""),
        ("GET /v1/plans?name=%FF", ""),
        ("GET /v1/plans/SECRET%FF", ""),
        ("POST /v1/plans/p/runs", r#"{"model": "SECRET"}"#),
        ("POST /v1/runs/r/resolve", ""),
        ("POST /v1/runs/r/approve", r#"{"answer": 1, "always": true}"#),
    ] {
        assert_eq!(refusal(http.request(line).body(body)).await, "400 invalid_request", "{line}");
    }
    assert_eq!(refusal(http.request("GET /v1/SECRET")).await, "404 not_found");
    assert_eq!(refusal(http.request("PUT /v1/plans")).await, "405 invalid_request");
    let refused = http.request("PUT /v1/plans").send().await.unwrap();
    assert!(refused.headers()["allow"].to_str().unwrap().contains("POST"));
}

#[tokio::test]
async fn an_outcome_has_a_fitting_status() {
    let http = Http::start(service(|_, request| async move {
        match request.get::<ViewPlan>() {
            Some(view) => Err(Error::new(view.plan.parse().unwrap(), "no")),
            None => Ok(Reply::new(Done {}).replayed_if(true)),
        }
    }))
    .await;
    assert_eq!(answer(http.request("POST /v1/plans")).await.0, 200);
    for expected in [
        "403 permission_denied",
        "404 not_found",
        "409 revision_conflict",
        "409 request_conflict",
        "409 draining",
        "504 timeout",
    ] {
        let request = http.request(&format!("GET /v1/plans/{}", &expected[4..]));
        assert_eq!(refusal(request).await, expected);
    }
    // The service panics on this one, and the caller still hears.
    assert_eq!(refusal(http.request("GET /v1/plans/other")).await, "500 internal_error");
}
