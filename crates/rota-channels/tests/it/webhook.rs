use std::time::Duration;

use jiff::Timestamp;
use rota_core::ports::{Outgoing, SendFault, Sent};
use rota_testkit::http::ClosedPort;
use rota_testkit::sink::Sink;
use serde_json::json;

use crate::service::{Service, answer, build};

const BODY: &str = r#"{"type":"run.finished","text":"Grüße"}"#;

/// Sends at 2027-01-15T08:00:00Z.
async fn send(url: &str, secret: Option<&str>) -> Result<Sent, SendFault> {
    let now = Timestamp::from_second(1_800_000_000).unwrap();
    let webhook = build("webhook", json!({"url": url, "secret": secret})).unwrap();
    webhook.send(Outgoing::new("dlv_1", BODY, now)).await
}

#[tokio::test]
async fn without_a_secret_the_body_goes_with_id_and_time_alone() {
    let sink = Sink::start().await;
    sink.script([204]);
    assert_eq!(send(&sink.url(), None).await, Ok(Sent::default()));
    let request = &sink.wait_for(1).await[0];
    assert_eq!(request.text, BODY);
    assert_eq!(request.header("content-type"), Some("application/json"));
    assert_eq!(request.header("webhook-id"), Some("dlv_1"));
    assert_eq!(request.header("webhook-timestamp"), Some("1800000000"));
    assert_eq!(request.header("webhook-signature"), None);
}

/// The signatures come from `Webhook.sign` in Python's `standardwebhooks` 1.4.2.
#[tokio::test]
async fn signatures_match_the_reference_library() {
    let decoded = "v1,uFQeEjWuaQaGOLcA76CqyKr7nPFNLuNghul+KAet4Fc=";
    for (secret, signature) in [
        ("whsec_cm90YSB0ZXN0IHNlY3JldCAwMQ==", decoded),
        ("whsec_cm90YSB0ZXN0IHNlY3JldCAwMQ", decoded),
        ("plain words", "v1,Uqm2U+Rge4PfWZogyCtLRdxWzvnrZ1BAS/7hC2AUmVE="),
    ] {
        let sink = Sink::start().await;
        send(&sink.url(), Some(secret)).await.unwrap();
        assert_eq!(sink.received()[0].header("webhook-signature"), Some(signature));
    }
}

#[tokio::test]
async fn only_a_busy_or_broken_receiver_is_tried_again() {
    let sink = Sink::start().await;
    for (statuses, passes) in
        [([408, 425, 429, 500, 503], true), ([400, 401, 404, 410, 413], false)]
    {
        for status in statuses {
            sink.script([status]);
            let fault = send(&sink.url(), None).await.unwrap_err();
            assert_eq!(fault.passes, passes, "{status}");
            assert!(fault.message.contains(&format!("HTTP {status}")), "{fault}");
        }
    }
}

#[tokio::test]
async fn a_receivers_explanation_is_shown_without_the_address_or_the_secret() {
    let service = Service::start(|call| {
        let detail = format!("{} for key {} wants hunter2", call.line, call.query["key"]);
        answer(422, json!({"detail": detail}))
    })
    .await;
    let fault = send(&service.url("/in/s3cr3t?key=k-123456"), Some("hunter2")).await.unwrap_err();
    let said = "(\"POST [secret] for key k-[secret] wants [secret]\")";
    assert!(!fault.passes && fault.message.ends_with(said), "{fault}");
}

#[tokio::test]
async fn a_redirect_is_not_followed_or_tried_again() {
    let (sink, elsewhere) = (Sink::start().await, Sink::start().await);
    sink.script_with_headers(307, &[("location", &elsewhere.url())]);
    let fault = send(&sink.url(), None).await.unwrap_err();
    assert!(!fault.passes && fault.message.contains("final address"), "{fault}");
    assert!(elsewhere.received().is_empty());
}

#[tokio::test]
async fn retry_after_is_read_as_seconds_or_a_date() {
    let sink = Sink::start().await;
    for (value, seconds) in [
        ("120", Some(120)),
        ("Fri, 15 Jan 2027 08:01:30 GMT", Some(90)),
        ("Fri, 15 Jan 2027 07:00:00 GMT", Some(0)),
        ("-1", None),
        ("soon", None),
    ] {
        sink.script_with_headers(429, &[("retry-after", value)]);
        let fault = send(&sink.url(), None).await.unwrap_err();
        assert_eq!(fault.retry_after, seconds.map(Duration::from_secs), "{value}");
    }
}

#[tokio::test]
async fn a_receiver_that_is_down_passes_and_its_url_stays_private() {
    let port = ClosedPort::reserve();
    let fault = send(&format!("{}/hunter2", port.origin()), None).await.unwrap_err();
    assert!(fault.passes && fault.message.starts_with("cannot connect"), "{fault}");
    assert!(!fault.message.contains("hunter2") && fault.message.contains("refused"), "{fault}");
}

#[test]
fn bad_settings_are_named_but_not_repeated() {
    for (url, secret, setting) in [
        ("hunter2", None, "url:"),
        ("ftp://127.0.0.1/hunter2", None, "url:"),
        ("http://127.0.0.1/", Some("whsec_hunter2!"), "secret:"),
        ("http://127.0.0.1/", Some("whsec_"), "secret:"),
        ("http://127.0.0.1/", Some(""), "secret:"),
    ] {
        let error = build("webhook", json!({"url": url, "secret": secret})).err().unwrap();
        assert!(error.starts_with(setting) && !error.contains("hunter2"), "{error}");
    }
}
