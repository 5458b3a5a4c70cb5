//! Legacy calls that stay open while the engine fetches what their server asked for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rota_core::base::random;
use rota_core::ports::{Answer, InputRequest, InputRequests};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::fault::Fault;
use super::open_call::OpenCall;
use super::open_calls::PendingRequest;
use super::{lock, rounds};

/// Each may keep a server's process alive. What is asked beyond this is declined.
const MAX_PARKED: usize = 64;

/// A run that ends never comes back for its call, so each is cancelled in the end. A person has a
/// day to answer by default.
const QUESTION_TIMEOUT: Duration = Duration::from_hours(25);
const SAMPLE_TIMEOUT: Duration = Duration::from_hours(1);

#[derive(Default)]
pub(super) struct Parked(Arc<Mutex<HashMap<String, Entry>>>);

struct Entry {
    server: String,
    call: OpenCall,
    reply: oneshot::Sender<Answer>,
    _expiry: AbortOnDropHandle<()>,
}

impl Parked {
    /// If there is no room, declines the request and hands the call back.
    pub fn park(
        &self,
        server: &str,
        call: OpenCall,
        pending: PendingRequest,
    ) -> Result<InputRequests, Box<OpenCall>> {
        let mut entries = lock(&self.0);
        if entries.len() >= MAX_PARKED {
            return Err(Box::new(call));
        }
        let handle = random::text::<26>();
        let waits = match pending.input {
            InputRequest::Question { .. } => QUESTION_TIMEOUT,
            InputRequest::Sample { .. } => SAMPLE_TIMEOUT,
        };
        let expiry = self.expire(handle.clone(), Instant::now() + waits);
        let entry = Entry { server: server.into(), call, reply: pending.reply, _expiry: expiry };
        entries.insert(handle.clone(), entry);
        Ok(rounds::parked_requests(handle, pending.input))
    }

    pub fn resume(&self, server: &str, handle: &str, answer: Answer) -> Result<OpenCall, Fault> {
        let entry = lock(&self.0).remove(handle).filter(|entry| entry.server == server);
        let Entry { call, reply, .. } = entry.ok_or(Fault::CallExpired)?;
        // If the server has stopped waiting, the call's own answer says what it did instead.
        let _ = reply.send(answer);
        Ok(call)
    }

    fn expire(&self, handle: String, at: Instant) -> AbortOnDropHandle<()> {
        let entries = Arc::downgrade(&self.0);
        AbortOnDropHandle::new(tokio::spawn(async move {
            sleep_until(at).await;
            if let Some(entries) = entries.upgrade() {
                lock(&entries).remove(&handle);
            }
        }))
    }
}
