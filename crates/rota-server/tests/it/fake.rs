//! A service that the test scripts, and an HTTP server in front of it.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use async_trait::async_trait;
use reqwest::{Method, RequestBuilder};
use rota_api::ops::{Authenticate, Done};
use rota_api::{BearerText, Caller, Code, Error, Identity, Reply, Request, Result, Service};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub const TOKEN: &str = "good";

struct Fake<F>(F);

#[async_trait]
impl<F, R> Service for Fake<F>
where
    F: Fn(Caller, Request) -> R + Send + Sync,
    R: Future<Output = Result<Reply>> + Send,
{
    async fn call(&self, caller: Caller, request: Request) -> Result<Reply> {
        if !request.is::<Authenticate>() {
            self.0(caller, request).await
        } else if caller.identity == Identity::Bearer(BearerText(TOKEN.into())) {
            Ok(Reply::new(Done {}))
        } else {
            Err(Error::new(Code::Unauthorized, "unknown token"))
        }
    }
}

/// Knows [`TOKEN`], and leaves every other operation to `answer`.
pub fn service<R: Future<Output = Result<Reply>> + Send + 'static>(
    answer: impl Fn(Caller, Request) -> R + Send + Sync + 'static,
) -> Arc<dyn Service> {
    Arc::new(Fake(answer))
}

/// Answers with what it was given.
pub fn mirror() -> Arc<dyn Service> {
    service(|caller, request| async move {
        Ok(Reply::new(json!({"caller": caller, "request": request})))
    })
}

pub struct Http {
    pub address: SocketAddr,
    pub shutdown: CancellationToken,
    pub serving: JoinHandle<()>,
    client: reqwest::Client,
}

impl Http {
    pub async fn start(service: Arc<dyn Service>) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let (address, shutdown) = (listener.local_addr().unwrap(), CancellationToken::new());
        let serving = tokio::spawn(rota_server::serve_http(listener, service, shutdown.clone()));
        Self { address, shutdown, serving, client: rota_testkit::http::client() }
    }

    /// `line` is a method, a space and a path.
    pub fn anonymous(&self, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let url = format!("http://{}{path}", self.address);
        self.client.request(method.parse::<Method>().unwrap(), url)
    }

    pub fn request(&self, line: &str) -> RequestBuilder {
        self.anonymous(line).bearer_auth(TOKEN)
    }
}

pub async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

/// The status and the error's code, as one text.
pub async fn refusal(request: RequestBuilder) -> String {
    let (status, body) = answer(request).await;
    assert_eq!(body["ok"], false, "{body}");
    assert!(!body.to_string().contains("SECRET"), "{body}");
    format!("{status} {}", body["error"]["code"].as_str().unwrap())
}
