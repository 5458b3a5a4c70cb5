use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use rota_api::ops::{SecretReply, ViewSecret};
use rota_api::socket::{Client, bind, frame};
use rota_api::{BearerText, Code, Identity, Reply, Request, Result, Service, ask};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::{Barrier, Notify};
use tokio_util::sync::CancellationToken;

use crate::fake::service;

/// Serves until the future that it returns is awaited.
fn serve(home: &Path, service: Arc<dyn Service>) -> impl Future<Output = ()> + use<> {
    let shutdown = CancellationToken::new();
    let listener = bind(home).unwrap();
    let serving = tokio::spawn(rota_server::serve_socket(listener, service, shutdown.clone()));
    async move {
        shutdown.cancel();
        serving.await.unwrap();
    }
}

fn view(name: &str) -> Request {
    ViewSecret { name: name.into() }.into()
}

/// A reply of the right type that holds the request as it arrived.
fn echo(request: &Request) -> Result<Reply> {
    Ok(Reply::new(SecretReply { name: json!(request).to_string(), stored: true }))
}

fn mirror() -> Arc<dyn Service> {
    service(|_, request| async move { echo(&request) })
}

/// The request as the service received it.
async fn call(client: &Client, name: &str) -> Result<Value> {
    let reply = ask(client, Identity::Owner.into(), ViewSecret { name: name.into() }).await?;
    Ok(serde_json::from_str(&reply.name).unwrap())
}

#[tokio::test]
async fn a_home_of_any_length_has_one_private_socket() {
    let temp = tempfile::tempdir().unwrap();
    for home in [temp.path().to_owned(), temp.path().join("long".repeat(50))] {
        std::fs::create_dir_all(&home).unwrap();
        assert!(Client::connect(&home).await.is_err());
        let stop = serve(&home, mirror());
        let mode = home.join("daemon.sock").metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
        assert_eq!(bind(&home).unwrap_err().kind(), ErrorKind::AddrInUse);
        let client = Client::connect(&home).await.unwrap();
        assert_eq!(call(&client, "p").await.unwrap(), json!(view("p")));
        stop.await;
    }
}

#[tokio::test]
async fn a_client_outlives_a_restart_and_knows_when_nothing_was_sent() {
    let home = tempfile::tempdir().unwrap();
    let stop = serve(home.path(), mirror());
    let client = Client::connect(home.path()).await.unwrap();
    call(&client, "p").await.unwrap();
    stop.await;
    let stop = serve(home.path(), mirror());
    call(&client, "p").await.unwrap();
    stop.await;
    assert!(client.try_call(&Identity::Owner.into(), &view("p")).await.is_err());
    assert_eq!(call(&client, "p").await.unwrap_err().code, Code::Unavailable);
}

#[tokio::test]
async fn a_call_that_was_received_is_never_sent_again() {
    let home = tempfile::tempdir().unwrap();
    let listener = bind(home.path()).unwrap();
    let client = Client::connect(home.path()).await.unwrap();
    let die_after_reading = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        frame::read(&mut stream, frame::MAX_REQUEST_BYTES).await.unwrap();
    };
    let error = tokio::join!(call(&client, "p"), die_after_reading).0.unwrap_err();
    assert_eq!(error.code, Code::Unavailable);
    assert!(error.message.contains("retry with the same request_id"));
}

#[tokio::test]
async fn calls_run_side_by_side_and_each_gets_its_own_reply() {
    let home = tempfile::tempdir().unwrap();
    let all_in = Arc::new(Barrier::new(8));
    let waiting = service(move |_, request| {
        let all_in = all_in.clone();
        async move {
            all_in.wait().await;
            echo(&request)
        }
    });
    let stop = serve(home.path(), waiting);
    let client = Client::connect(home.path()).await.unwrap();
    let plans: Vec<_> = (0..40).map(|n| n.to_string()).collect();
    let replies = join_all(plans.iter().map(|plan| call(&client, plan))).await;
    for (plan, reply) in plans.iter().zip(replies) {
        assert_eq!(reply, Ok(json!(view(plan))));
    }
    stop.await;
}

#[tokio::test]
async fn an_abandoned_calls_reply_reaches_no_other_call() {
    let home = tempfile::tempdir().unwrap();
    let entered = Arc::new(Notify::new());
    let signal = entered.clone();
    let signalling = service(move |_, request| {
        signal.notify_one();
        async move { echo(&request) }
    });
    let stop = serve(home.path(), signalling);
    let client = Client::connect(home.path()).await.unwrap();
    tokio::select! {
        biased;
        () = entered.notified() => {}
        _ = call(&client, "first") => panic!("answered before it was received"),
    }
    assert_eq!(call(&client, "second").await, Ok(json!(view("second"))));
    stop.await;
}

#[tokio::test]
async fn only_local_identities_are_served() {
    let home = tempfile::tempdir().unwrap();
    let stop = serve(home.path(), mirror());
    let client = Client::connect(home.path()).await.unwrap();
    assert!(client.call(Identity::LocalAgent.into(), view("p")).await.is_ok());
    let token = || BearerText("t".into());
    let run = Identity::Run(String::from("r").into());
    for identity in [Identity::Bearer(token()), Identity::RemoteAgent(token()), run] {
        let error = client.call(identity.into(), view("p")).await.unwrap_err();
        assert_eq!(error.code, Code::Unauthorized);
    }
    stop.await;
}

#[tokio::test]
async fn frames_are_bounded_and_one_that_makes_no_sense_is_answered() {
    let home = tempfile::tempdir().unwrap();
    let stop = serve(home.path(), mirror());
    let client = Client::connect(home.path()).await.unwrap();
    assert_eq!(call(&client, &"p".repeat(3 << 20)).await.unwrap_err().code, Code::InvalidRequest);

    let mut stream = UnixStream::connect(home.path().join("daemon.sock")).await.unwrap();
    stream.write_all(&frame::encode(&"nonsense", 100).unwrap()).await.unwrap();
    let reply = frame::read(&mut stream, 1000).await.unwrap();
    assert!(String::from_utf8(reply).unwrap().contains("another version"));
    stream.write_u32(u32::MAX).await.unwrap();
    assert_eq!(stream.read(&mut [0; 1]).await.unwrap(), 0);
    stop.await;
}
