//! The daemon's end of the local socket.

use std::sync::Arc;

use rota_api::socket::frame::{self, MAX_REPLY_BYTES, MAX_REQUEST_BYTES};
use rota_api::{Caller, Code, Error, Identity, Request, Result, Service};
use serde_json::value::RawValue;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio_util::sync::CancellationToken;

use crate::accept;

/// Serves the command line and `rota mcp`, until `shutdown`.
pub async fn serve_socket(
    listener: UnixListener,
    service: Arc<dyn Service>,
    shutdown: CancellationToken,
) {
    let serve = |stream| serve_connection(stream, service.clone(), shutdown.clone());
    accept::each(listener, &shutdown, serve).await;
}

async fn serve_connection(
    stream: UnixStream,
    service: Arc<dyn Service>,
    shutdown: CancellationToken,
) {
    let owner = rustix::process::geteuid().as_raw();
    let Some(peer) = stream.peer_cred().ok().filter(|peer| peer.uid() == owner) else {
        tracing::warn!("refused another user's connection to the local socket");
        return;
    };
    // A process in another namespace has no id here, and is no run's descendant.
    let process = peer.pid().filter(|id| *id > 0);
    let mut stream = BufReader::new(stream);
    while let Some(Ok(call)) =
        shutdown.run_until_cancelled(frame::read(&mut stream, MAX_REQUEST_BYTES)).await
    {
        let outcome = answer(&*service, process, &call).await;
        let reply = frame::encode(&outcome, MAX_REPLY_BYTES).or_else(|| {
            let error = Error::new(Code::InternalError, "the reply is too long; ask for less");
            frame::encode(&Err::<(), _>(error), MAX_REPLY_BYTES)
        });
        let Some(reply) = reply else { return };
        if stream.write_all(&reply).await.is_err() {
            return;
        }
    }
}

async fn answer(service: &dyn Service, process: Option<i32>, call: &[u8]) -> Result<Box<RawValue>> {
    let (caller, request): (Caller, Request) = frame::decode(call)?;
    if !matches!(caller.identity, Identity::Owner | Identity::LocalAgent) {
        let message = "the local socket serves only the command line and `rota mcp`";
        return Err(Error::new(Code::Unauthorized, message));
    }
    service.call(Caller { process, ..caller }, request).await?.into_text()
}
