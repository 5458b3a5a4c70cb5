use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use rota_core::run::coding::MAX_APPROVAL_TIMEOUT;
use serde_json::Value;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::address;
use super::frame::{self, MAX_REPLY_BYTES, MAX_REQUEST_BYTES};
use crate::ops::CallTurnTool;
use crate::{Caller, Code, Error, Reply, Request, Result, Service};

/// Longer than the slowest operation, which starts every MCP server to list its tools.
const CALL_TIME: Duration = Duration::from_secs(120);

/// Calls beyond this many wait their turn, so that one client cannot take all of the daemon's
/// connections.
const MAX_CONNECTIONS: usize = 16;

type Connection = BufReader<UnixStream>;

/// Forwards calls to the daemon, and outlives its restarts.
#[derive(Debug)]
pub struct Client {
    home: PathBuf,
    /// A call holds its connection until the reply is read, so one that is abandoned halfway
    /// closes it, and leaves no reply for the next call to mistake for its own.
    idle: Mutex<Vec<Connection>>,
    permits: Semaphore,
}

impl Client {
    /// Fails if no daemon listens in `home`.
    pub async fn connect(home: &Path) -> io::Result<Self> {
        let first = BufReader::new(address::connect(home).await?);
        Ok(Self {
            home: home.to_owned(),
            idle: Mutex::new(vec![first]),
            permits: Semaphore::new(MAX_CONNECTIONS),
        })
    }

    /// [`Service::call`], but an outer error means that no daemon received the request, so that it
    /// is safe to start one and call again.
    pub async fn try_call(&self, caller: &Caller, request: &Request) -> io::Result<Result<Reply>> {
        let Some(frame) = frame::encode(&(caller, request), MAX_REQUEST_BYTES) else {
            let message =
                format!("the request is too long; the limit is {MAX_REQUEST_BYTES} bytes");
            return Ok(Err(Error::invalid("arguments", message)));
        };
        let waits_for_a_person = request.is::<CallTurnTool>();
        let time_limit =
            if waits_for_a_person { CALL_TIME + MAX_APPROVAL_TIMEOUT.get() } else { CALL_TIME };
        timeout(time_limit, self.exchange(&frame)).await.unwrap_or_else(|_| {
            let message = "the daemon did not answer in time; retry with the same request_id";
            Ok(Err(Error::new(Code::Timeout, message)))
        })
    }

    async fn exchange(&self, frame: &[u8]) -> io::Result<Result<Reply>> {
        let _permit = self.permits.acquire().await;
        let mut connection = self.send(frame).await?;
        let Ok(reply) = frame::read(&mut connection, MAX_REPLY_BYTES).await else {
            let message = "the daemon stopped before it answered; retry with the same request_id";
            return Ok(Err(Error::new(Code::Unavailable, message)));
        };
        self.idle().push(connection);
        Ok(frame::decode::<Result<Value>>(&reply).flatten().map(Reply::new))
    }

    /// The daemon acts only on a whole frame, so a write that failed is safe to repeat.
    async fn send(&self, frame: &[u8]) -> io::Result<Connection> {
        loop {
            let Some(mut kept) = self.idle().pop() else { break };
            if kept.write_all(frame).await.is_ok() {
                return Ok(kept);
            }
        }
        let mut fresh = BufReader::new(address::connect(&self.home).await?);
        fresh.write_all(frame).await?;
        Ok(fresh)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Service for Client {
    async fn call(&self, caller: Caller, request: Request) -> Result<Reply> {
        self.try_call(&caller, &request).await.unwrap_or_else(|error| {
            let message = format!("the daemon cannot be reached ({error}); run `rota start`");
            Err(Error::new(Code::Unavailable, message))
        })
    }
}
