//! The calls that are open on one connection, and which of them a server's request belongs to.
//!
//! An old-era request does not name its call. Giving it to the wrong one would show it to the
//! wrong person, or spend the wrong budget, so in any doubt it has no owner.

use std::collections::HashMap;
use std::sync::Mutex;

use rmcp::model::RequestId;
use rota_core::ports::{Answer, InputRequest};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use super::lock;

/// How many requests may wait for one call's attention. More are declined.
const MAX_ASKS: usize = 16;

/// A request that a server made in mid-call. Dropping it declines it.
pub(super) struct Ask {
    pub need: InputRequest,
    pub reply: oneshot::Sender<Answer>,
}

/// The way to the call that a request belongs to.
#[derive(Clone)]
pub(super) struct Owner(pub mpsc::Sender<Ask>);

/// Names a call from before rmcp has given it an id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Ticket(u64);

#[derive(Default)]
pub(super) struct Roster(Mutex<State>);

#[derive(Default)]
struct State {
    issued: u64,
    open: HashMap<Ticket, Entry>,
    /// Whether a call was ever left unanswered. A server need not say when it has stopped one.
    stray: bool,
}

struct Entry {
    /// Set as the call is handed to the transport.
    id: Option<RequestId>,
    owner: Owner,
    has_asked: bool,
    _turn: Option<OwnedSemaphorePermit>,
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

impl Roster {
    /// `turn` is given up when the call is answered or closed.
    pub fn open(&self, turn: Option<OwnedSemaphorePermit>) -> (Ticket, mpsc::Receiver<Ask>) {
        let (owner, asks) = mpsc::channel(MAX_ASKS);
        let mut state = lock(&self.0);
        state.issued += 1;
        let ticket = Ticket(state.issued);
        let entry = Entry { id: None, owner: Owner(owner), has_asked: false, _turn: turn };
        state.open.insert(ticket, entry);
        (ticket, asks)
    }

    pub fn note_sent(&self, ticket: Ticket, id: RequestId) {
        if let Some(entry) = lock(&self.0).open.get_mut(&ticket) {
            entry.id = Some(id);
        }
    }

    pub fn note_answered(&self, id: &RequestId) {
        lock(&self.0).open.retain(|_, entry| !entry.is(id));
    }

    pub fn note_stray(&self) {
        lock(&self.0).stray = true;
    }

    pub fn close(&self, ticket: Ticket) {
        lock(&self.0).open.remove(&ticket);
    }

    pub fn is_open(&self, ticket: Ticket) -> bool {
        lock(&self.0).open.contains_key(&ticket)
    }

    pub fn is_unsent(&self, ticket: Ticket) -> bool {
        lock(&self.0).open.get(&ticket).is_some_and(|entry| entry.id.is_none())
    }

    pub fn has_stray(&self) -> bool {
        lock(&self.0).stray
    }

    pub fn has_asker(&self) -> bool {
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
            (Some(only), None) if !state.stray => Some(only.claim()),
            _ => None,
        }
    }
}
