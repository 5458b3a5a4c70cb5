//! The calls that are open on one connection, and which of them a server's request belongs to.
//!
//! A legacy request does not name its call. Giving it to the wrong one would show it to the
//! wrong person, or spend the wrong budget, so in any doubt it has no owner.

use std::collections::HashMap;
use std::sync::Mutex;

use rmcp::model::RequestId;
use rota_core::ports::{Answer, InputRequest};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use super::lock;

/// How many requests may wait for one call's attention. More are declined.
const MAX_PENDING_REQUESTS: usize = 16;

/// A request that a server made in mid-call. Dropping it declines it.
pub(super) struct PendingRequest {
    pub input: InputRequest,
    pub reply: oneshot::Sender<Answer>,
}

/// The way to the call that a request belongs to.
#[derive(Clone)]
pub(super) struct Owner(pub mpsc::Sender<PendingRequest>);

/// Names a call from before rmcp has given it an id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CallKey(u64);

#[derive(Default)]
pub(super) struct OpenCalls(Mutex<State>);

#[derive(Default)]
struct State {
    issued: u64,
    open: HashMap<CallKey, Entry>,
    /// Whether a call was ever left unanswered. A server need not say when it has stopped one.
    has_abandoned: bool,
}

struct Entry {
    /// Set as the call is handed to the transport.
    id: Option<RequestId>,
    owner: Owner,
    has_asked: bool,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Entry {
    fn is(&self, id: &RequestId) -> bool {
        self.id.as_ref() == Some(id)
    }

    fn claim(&mut self) -> Owner {
        self.has_asked = true;
        self.owner.clone()
    }
}

impl OpenCalls {
    /// `permit` is given up when the call is answered or closed.
    pub fn open(
        &self,
        permit: Option<OwnedSemaphorePermit>,
    ) -> (CallKey, mpsc::Receiver<PendingRequest>) {
        let (owner, requests) = mpsc::channel(MAX_PENDING_REQUESTS);
        let mut state = lock(&self.0);
        state.issued += 1;
        let call_key = CallKey(state.issued);
        let entry = Entry { id: None, owner: Owner(owner), has_asked: false, _permit: permit };
        state.open.insert(call_key, entry);
        (call_key, requests)
    }

    pub fn note_sent(&self, call_key: CallKey, id: RequestId) {
        if let Some(entry) = lock(&self.0).open.get_mut(&call_key) {
            entry.id = Some(id);
        }
    }

    pub fn note_answered(&self, id: &RequestId) {
        lock(&self.0).open.retain(|_, entry| !entry.is(id));
    }

    pub fn note_abandoned(&self) {
        lock(&self.0).has_abandoned = true;
    }

    pub fn close(&self, call_key: CallKey) {
        lock(&self.0).open.remove(&call_key);
    }

    pub fn is_open(&self, call_key: CallKey) -> bool {
        lock(&self.0).open.contains_key(&call_key)
    }

    pub fn is_unsent(&self, call_key: CallKey) -> bool {
        lock(&self.0).open.get(&call_key).is_some_and(|entry| entry.id.is_none())
    }

    pub fn has_abandoned(&self) -> bool {
        lock(&self.0).has_abandoned
    }

    pub fn has_call_awaiting_input(&self) -> bool {
        lock(&self.0).open.values().any(|entry| entry.has_asked)
    }

    /// For a request that came in the HTTP response to the call `id`.
    pub fn owner_by_id(&self, id: &RequestId) -> Option<Owner> {
        lock(&self.0).open.values_mut().find(|entry| entry.is(id)).map(Entry::claim)
    }

    /// For a request that came with no sign of its call.
    pub fn sole_owner(&self) -> Option<Owner> {
        let state = &mut *lock(&self.0);
        let mut sent = state.open.values_mut().filter(|entry| entry.id.is_some());
        match (sent.next(), sent.next()) {
            (Some(only), None) if !state.has_abandoned => Some(only.claim()),
            _ => None,
        }
    }
}
