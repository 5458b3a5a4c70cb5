use reqwest::RequestBuilder;
use rota_api::ops::{EventsReply, RunEvents};
use rota_api::{Code, Error, Reply, Result};
use serde_json::json;

use crate::fake::{Http, refusal, service};

const AT: &str = "2027-01-01T00:00:00Z";

/// A run with three events, which come one to a page. It has ended once the last is read.
async fn page(RunEvents { run, from, wait }: RunEvents) -> Result<Reply> {
    match run.as_str() {
        "missing" => return Err(Error::new(Code::NotFound, "no such run")),
        "revoked" if wait => return Err(Error::new(Code::Unauthorized, "unknown token")),
        "stuck" if wait => std::future::pending().await,
        _ => {}
    }
    let events: Vec<_> = (from..3)
        .take(1)
        .map(|index| json!({"index": index, "at": AT, "type": "resumed"}))
        .collect();
    let run = json!({
        "run_id": run, "plan_id": "p", "plan_name": "n", "plan_revision": 1, "trigger": "manual",
        "rehearsal": false, "due_at": AT, "missed_count": 0, "deliveries": [],
        "status": if from < 2 { "running" } else { "succeeded" },
        "usage": {"input_tokens": 0, "cached_tokens": 0, "output_tokens": 0},
    });
    let page = json!({"events": events, "next": 3.min(from + 1), "more": false, "run": run});
    Ok(Reply::new(serde_json::from_value::<EventsReply>(page).unwrap()))
}

async fn start() -> Http {
    Http::start(service(|_, request| page(request.into_typed().unwrap()))).await
}

/// The stream's ids and event names, in order.
async fn outline(request: RequestBuilder) -> String {
    let text = request.send().await.unwrap().text().await.unwrap();
    let marks = text.lines().filter_map(|l| l.strip_prefix("id: ").or(l.strip_prefix("event: ")));
    marks.collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn the_stream_follows_a_run_to_its_end_and_resumes_after_the_last_id() {
    let http = start().await;
    let follow = || http.request("GET /v1/runs/r/events");
    assert_eq!(outline(follow()).await, "0 resumed status 1 resumed 2 resumed end");
    assert_eq!(outline(follow().header("last-event-id", "1")).await, "2 resumed end");
    assert_eq!(outline(follow().header("last-event-id", "2")).await, "end");
    assert_eq!(refusal(follow().header("last-event-id", "SECRET")).await, "400 invalid_request");
}

#[tokio::test]
async fn a_refusal_is_a_status_at_first_and_an_event_later() {
    let http = start().await;
    assert_eq!(refusal(http.request("GET /v1/runs/missing/events")).await, "404 not_found");
    assert_eq!(
        outline(http.request("GET /v1/runs/revoked/events")).await,
        "0 resumed status error"
    );
}

#[tokio::test]
async fn shutdown_ends_a_stream_cleanly() {
    let http = start().await;
    let stream = http.request("GET /v1/runs/stuck/events").send().await.unwrap();
    http.shutdown.cancel();
    assert!(!stream.text().await.unwrap().contains("event: end"));
}
