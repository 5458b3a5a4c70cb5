//! The loopback address that the browser comes back to.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use axum::Router;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::routing::get;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::config::RedirectUrl;

/// How long the last page may take to reach the browser.
const LAST_PAGE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Redirect {
    listener: TcpListener,
    url: String,
}

#[derive(Deserialize)]
pub(super) struct Callback {
    state: String,
    /// Absent if access was refused.
    pub code: Option<String>,
    pub iss: Option<String>,
}

impl Redirect {
    pub async fn listen(fixed: Option<&RedirectUrl>) -> io::Result<Self> {
        let port = fixed.map_or(0, |fixed| fixed.port);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let url = match fixed {
            Some(fixed) => fixed.written.clone(),
            None => format!("http://{}/callback", listener.local_addr()?),
        };
        Ok(Self { listener, url })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The first return that knows `state`. Any other is turned away, and ends nothing.
    pub async fn wait(self, state: String) -> Option<Callback> {
        let (arrived, mut arrivals) = mpsc::channel(1);
        let page = move |Query(back): Query<Callback>| async move {
            if back.state == state && arrived.try_send(back).is_ok() {
                (StatusCode::OK, "You can close this page and go back to rota.")
            } else {
                (StatusCode::BAD_REQUEST, "This is not the login that rota is waiting for.")
            }
        };
        let done = CancellationToken::new();
        let server = axum::serve(self.listener, Router::new().fallback(get(page)))
            .with_graceful_shutdown(done.clone().cancelled_owned());
        let server = AbortOnDropHandle::new(tokio::spawn(server.into_future()));
        let done = done.drop_guard();
        let back = arrivals.recv().await;
        drop(done);
        // The login stands whether or not the browser got its page.
        let _ = timeout(LAST_PAGE_TIMEOUT, server).await;
        back
    }
}
