//! The HTTP client for tests, and what the mock servers are built from.

#![expect(clippy::expect_used, clippy::panic, reason = "a broken fixture should fail its test")]

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use axum::Router;
use axum::http::HeaderMap;
use serde_json::Value;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio::task::JoinHandle;

/// How long a test waits for a request. Only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(60);

/// A client like the binary's, except that it uses no proxy and trusts no certificate.
pub fn client() -> reqwest::Client {
    // An error means that another test installed it first.
    #[expect(deprecated, reason = "the binary uses ring too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(PATIENCE)
        .build()
        .expect("an HTTP client")
}

/// Serves a router on a free loopback port until dropped.
pub struct Loopback {
    address: SocketAddr,
    task: JoinHandle<()>,
}

impl Loopback {
    pub async fn serve(router: Router) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a free port");
        let address = listener.local_addr().expect("a bound address");
        let task = tokio::spawn(async { axum::serve(listener, router).await.expect("serving") });
        Self { address, task }
    }

    /// `http://127.0.0.1:PORT`
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Loopback {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A loopback port that refuses connections. It stays bound, so no other test can be given it.
pub struct ClosedPort(TcpSocket);

impl ClosedPort {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().expect("a socket");
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).expect("a free port");
        Self(socket)
    }

    /// `http://127.0.0.1:PORT`
    pub fn origin(&self) -> String {
        format!("http://{}", self.0.local_addr().expect("a bound address"))
    }
}

/// A request that a mock server took.
#[derive(Clone, Debug)]
pub struct Received {
    pub headers: HeaderMap,
    /// The body as it came.
    pub text: String,
    /// The body parsed, or null if it is not JSON.
    pub body: Value,
}

impl Received {
    pub fn new(headers: HeaderMap, text: String) -> Self {
        Self { headers, body: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// The requests that a mock server has taken, oldest first.
#[derive(Default)]
pub(crate) struct Record(watch::Sender<Vec<Received>>);

impl Record {
    pub(crate) fn push(&self, request: Received) {
        self.0.send_modify(|all| all.push(request));
    }

    pub(crate) fn all(&self) -> Vec<Received> {
        self.0.borrow().clone()
    }

    pub(crate) async fn wait_for(&self, count: usize) -> Vec<Received> {
        let mut changes = self.0.subscribe();
        let enough = changes.wait_for(|all| all.len() >= count);
        if tokio::time::timeout(PATIENCE, enough).await.is_err() {
            panic!("expected {count} requests, and {} came", self.all().len());
        }
        self.all()
    }
}
