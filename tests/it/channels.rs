//! Channels, secrets and the ping, through the real binary.

use std::os::unix::fs::PermissionsExt as _;

use axum::routing::{any, post};
use axum::{Json, Router};
use rota_testkit::http::{ClosedPort, Loopback, client};
use rota_testkit::sink::Sink;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use crate::home;

/// Takes a message in the words of every service at once, and passes on each request's path and body.
async fn any_service() -> (Loopback, mpsc::UnboundedReceiver<(String, String)>) {
    let (sender, received) = mpsc::unbounded_channel();
    let answer = move |uri: axum::http::Uri, body: String| async move {
        _ = sender.send((uri.path().to_owned(), body));
        Json(json!({
            "ok": true, "id": "1", "channel": "C2", "ts": "1.5", "permalink": "https://slack.test/p",
            "code": uri.path().contains("feishu").then_some(0), "tenant_access_token": "t",
        }))
    };
    let router = Router::new().route("/slack-hook", post("ok")).fallback(any(answer));
    (Loopback::serve(router).await, received)
}

#[tokio::test]
async fn every_kind_is_configured_and_takes_a_sample() {
    let (home, (service, mut received)) = (home(), any_service().await);
    let base = service.origin();
    let channels = [
        format!("kind = 'webhook', url = '{base}/hook'"),
        format!("kind = 'slack', url = '{base}/slack-hook'"),
        format!(
            "kind = 'slack', base_url = '{base}', token = 'xoxb', chats = ['C1', {{ id = 'C2', private = true }}]"
        ),
        format!("kind = 'discord', url = '{base}/discord'"),
        format!("kind = 'telegram', base_url = '{base}', token = '1:a', chat_id = -100"),
        format!("kind = 'feishu', url = '{base}/feishu', secret = 's'"),
        format!(
            "kind = 'feishu', base_url = '{base}/feishu', app_id = 'a', app_secret = 's', chats = ['oc_1']"
        ),
        format!("kind = 'ntfy', base_url = '{base}', topic = 't'"),
        "kind = 'desktop', command = 'true'".to_owned(),
    ];
    let tables = channels.iter().enumerate().map(|(n, keys)| format!("c{n} = {{ {keys} }}\n"));
    home.configure(format!(
        "public_url = 'https://rota.test/'\n[channels]\n{}",
        tables.collect::<String>()
    ));
    for n in 0..channels.len() {
        home.ok(&["channel", "test", &format!("c{n}")]).await;
    }
    let samples = std::iter::from_fn(|| received.try_recv().ok());
    assert_eq!(samples.filter(|(_, body)| body.contains("a test from rota")).count(), 7);

    let add = ["add", "now", "Tea", "--notify", "--deliver", "c2", "--chat", "C2", "--wait"];
    let run = home.ok(&add).await["run"]["run_id"].as_str().unwrap().to_owned();
    let sent: Value = serde_json::from_str(&received.recv().await.unwrap().1).unwrap();
    assert_eq!(sent["channel"], "C2");
    assert!(sent["text"].as_str().unwrap().ends_with(&format!("<https://rota.test/runs/{run}>")));
    home.until(&["runs"], |it| it["runs"][0]["deliveries"][0]["url"] == "https://slack.test/p")
        .await;
}

#[tokio::test]
async fn a_channel_that_cannot_work_is_refused_by_key_and_never_by_value() {
    let home = home();
    for (keys, advice) in [
        (
            "kind = 'slack', url = 'http://127.0.0.1/hunter2', token = 'hunter2'",
            "either url or token",
        ),
        ("kind = 'slack', url = 'http://127.0.0.1/hunter2', chats = ['C1']", "unknown key"),
        ("kind = 'slack', token = 'hunter2', chats = ['#general']", "not its name"),
        ("kind = 'discord', url = 'hunter2'", "c.url"),
        ("kind = 'email', host = 'a.test', from = 'hunter2', to = 'a@a.test'", "c.from"),
        (
            "kind = 'email', host = 'a.test', from = 'a@a.test', to = 'a@a.test', password = 'hunter2'",
            "both username and password",
        ),
    ] {
        home.configure(format!("channels.c = {{ {keys} }}"));
        let message = home.json(&["list"]).await["error"]["message"].to_string();
        assert!(message.contains(advice) && !message.contains("hunter2"), "{message}");
    }
}

#[tokio::test]
async fn a_secret_of_the_wrong_form_puts_only_its_channel_out_of_use() {
    let home = home();
    home.configure("channels.team = { kind = 'discord', url = 'secret:hook' }");
    home.run_with_input(&["secret", "set", "hook"], "hunter2").await;
    home.start().await;
    let said = home.run(&["status"]).await.stdout;
    assert!(
        said.contains("secret:hook is not valid as url") && !said.contains("hunter2"),
        "{said}"
    );
}

#[tokio::test]
async fn what_was_refused_shows_in_status_and_the_inbox_until_it_is_sent_again() {
    let (home, sink) = (home(), Sink::start().await);
    sink.script([404]);
    home.configure(format!("channels.team = {{ kind = 'webhook', url = '{}' }}", sink.url()));
    let added = home.ok(&["add", "now", "Tea", "--notify", "--deliver", "team", "--wait"]).await;
    home.until(&["status"], |status| status["failed_deliveries"] == 1).await;
    assert!(home.run(&["status"]).await.stdout.contains("1 message did not reach team"));
    assert!(home.run(&["inbox"]).await.stdout.contains("undelivered"));

    home.ok(&["redeliver", added["run"]["run_id"].as_str().unwrap()]).await;
    let sent = sink.wait_for(2).await;
    assert_eq!(sent[0].header("webhook-id"), sent[1].header("webhook-id"));
    home.until(&["status"], |status| status["stuck_channels"] == json!([])).await;
}

#[tokio::test]
async fn a_secret_goes_in_by_its_route_and_never_comes_out() {
    let (home, port) = (home(), ClosedPort::reserve());
    home.configure("channels.team = { kind = 'discord', url = 'secret:hook' }");
    let url = home.start().await;
    let mut tokens = Vec::new();
    for scope in ["settings.write", "settings.read", "plans.write"] {
        let made = home.ok(&["token", "create", scope, "--scope", scope]).await;
        tokens.push(made["token"].as_str().unwrap().to_owned());
    }
    let value = json!({"value": format!("{}/hunter2", port.origin())});
    for (token, line, body, status, holds) in [
        (1, "GET /v1/secrets/hook", json!({}), 200, "\"stored\":false"),
        (1, "PUT /v1/secrets/hook", value.clone(), 403, "settings.write"),
        (0, "PUT /v1/secrets/hook?value=hunter2", json!({}), 400, "body"),
        (0, "PUT /v1/secrets/a%20b", value.clone(), 400, "name"),
        (0, "PUT /v1/secrets/hook", json!({"value": " "}), 400, "empty"),
        (0, "PUT /v1/secrets/hook", value, 200, "\"stored\":true"),
        (1, "GET /v1/secrets", json!({}), 200, "[\"hook\"]"),
        (2, "GET /v1/secrets", json!({}), 403, "settings.read"),
        (0, "POST /v1/channels/team/test", json!({}), 503, "cannot connect"),
        (1, "DELETE /v1/secrets/hook", json!({}), 403, "settings.write"),
        (0, "DELETE /v1/secrets/hook", json!({}), 200, "\"stored\":false"),
        (0, "DELETE /v1/secrets/hook", json!({}), 404, "no such secret"),
    ] {
        let (method, path) = line.split_once(' ').unwrap();
        let request = client().request(method.parse().unwrap(), format!("{url}{path}"));
        let response = request.bearer_auth(&tokens[token]).json(&body).send().await.unwrap();
        let (got, text) = (response.status(), response.text().await.unwrap());
        assert!(
            got == status && text.contains(holds) && !text.contains("hunter2"),
            "{line}: {text}"
        );
    }
    let mode = home.dir().join("secrets.json").metadata().unwrap().permissions().mode();
    assert_eq!((mode & 0o777, home.log().contains("hunter2")), (0o600, false));
}

#[tokio::test]
async fn a_healthy_daemon_calls_its_ping_url() {
    let (home, (service, mut received)) = (home(), any_service().await);
    home.configure(format!("ping_url = '{}/alive'", service.origin()));
    home.start().await;
    let first = tokio::time::timeout(std::time::Duration::from_secs(60), received.recv()).await;
    assert_eq!(first.unwrap().unwrap().0, "/alive");
}

/// The exchange is that of RFC 1928, without a login.
#[tokio::test]
async fn a_channel_is_reached_through_a_socks_proxy() {
    let (mut home, sink) = (home(), Sink::start().await);
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    home.set_env("ALL_PROXY", &format!("socks5h://{}", proxy.local_addr().unwrap()));
    // No proxy is used for this machine's own addresses, and only the proxy knows this name.
    home.configure("channels.team = { kind = 'webhook', url = 'http://far.invalid/hook' }");
    let receiver = reqwest::Url::parse(&sink.url()).unwrap().port().unwrap();
    tokio::spawn(async move {
        let (mut client, mut request) = (proxy.accept().await.unwrap().0, [0; 18]);
        client.read_exact(&mut request[..3]).await.unwrap();
        client.write_all(&[5, 0]).await.unwrap();
        client.read_exact(&mut request).await.unwrap();
        assert_eq!(&request[5..16], b"far.invalid");
        client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).await.unwrap();
        let mut server = TcpStream::connect(("127.0.0.1", receiver)).await.unwrap();
        tokio::io::copy_bidirectional(&mut client, &mut server).await
    });
    home.ok(&["channel", "test", "team"]).await;
    assert_eq!(sink.received()[0].body["type"], "channel.test");
}
