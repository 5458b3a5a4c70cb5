//! Whether this node may act, as far as it can know.
//!
//! The store refuses a write to a run that has been taken over. Nothing can refuse a call to a model
//! or a tool, so a node makes none unless its last beat is too recent for a takeover.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::task::Poll;
use std::time::SystemTime;

use rota_core::run::node::HEARTBEAT_VALIDITY;
use tokio::sync::watch;
use tokio::time::Instant;

/// One unbroken membership. What was begun in an earlier one may be another node's by now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Term(u64);

pub struct NodeFence(watch::Sender<View>);

#[derive(Clone, Copy)]
struct View {
    term: Term,
    proof: Proof,
    leads: bool,
    fault: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(super) enum Proof {
    /// There is no cluster, and the home's file lock is proof enough.
    Alone,
    /// When the last beat that counted was sent, by the timer and by this machine's clock. The
    /// first stands still while the machine sleeps, and the second can be set back.
    Beat(Instant, SystemTime),
    None,
}

#[expect(clippy::disallowed_methods, reason = "it tells of sleep, and never the time")]
fn wall() -> SystemTime {
    SystemTime::now()
}

impl Proof {
    /// What a beat that is sent now will prove, if it counts.
    pub fn as_of_now() -> Self {
        Self::Beat(Instant::now(), wall())
    }

    fn holds(self) -> bool {
        match self {
            Self::Alone => true,
            Self::Beat(timer, clock) => {
                timer.elapsed() < HEARTBEAT_VALIDITY && wall() < clock + HEARTBEAT_VALIDITY
            }
            Self::None => false,
        }
    }
}

impl NodeFence {
    pub(crate) fn new(is_alone: bool) -> Self {
        let proof = if is_alone { Proof::Alone } else { Proof::None };
        Self(watch::Sender::new(View { term: Term(0), proof, leads: is_alone, fault: None }))
    }

    /// Returns whether the last proof had run out.
    pub(super) fn renew(&self, proof: Proof, leads: bool) -> bool {
        !self.0.send_replace(View { term: self.term(), proof, leads, fault: None }).proof.holds()
    }

    /// Ends the term. Returns whether there was one.
    pub(super) fn lose(&self, fault: Option<&'static str>) -> bool {
        let term = Term(self.term().0 + 1);
        let old = self.0.send_replace(View { term, proof: Proof::None, leads: false, fault });
        matches!(old.proof, Proof::Beat(..))
    }

    pub fn term(&self) -> Term {
        self.0.borrow().term
    }

    /// Why the cluster does not have this node, if waiting will not change that.
    pub(crate) fn fault(&self) -> Option<&'static str> {
        self.0.borrow().fault
    }

    pub fn is_sure_of(&self, term: Term) -> bool {
        let view = *self.0.borrow();
        view.term == term && view.proof.holds()
    }

    /// Waits until this is the node that does what only one may do.
    pub async fn leading(&self) -> Term {
        let term = self.0.subscribe().wait_for(|view| view.leads).await.map(|view| view.term);
        match term {
            Ok(term) => term,
            Err(_) => pending().await,
        }
    }

    /// Lets `work` go on only while this node is sure of `term`, so it stands still through an
    /// outage. `None` once the term has ended.
    pub async fn fenced<F: Future>(&self, term: Term, mut work: Pin<&mut F>) -> Option<F::Output> {
        let mut views = self.0.subscribe();
        while views.borrow_and_update().term == term {
            let allowed = poll_fn(|cx| match self.is_sure_of(term) {
                true => work.as_mut().poll(cx),
                false => Poll::Pending,
            });
            tokio::select! {
                biased;
                done = allowed => return Some(done),
                _ = views.changed() => {}
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;
    use std::pin::pin;
    use std::time::Duration;

    use tokio::time::timeout;

    use super::*;

    /// A driver whose intent has just been committed is about to be polled like this.
    async fn call(fence: &NodeFence, term: Term) -> Result<Option<()>, &'static str> {
        let call = pin!(ready(()));
        timeout(Duration::from_millis(20), fence.fenced(term, call)).await.or(Err("held back"))
    }

    #[tokio::test]
    async fn a_node_that_wakes_calls_nothing_until_a_beat_says_that_its_runs_are_its_own() {
        let frozen = Proof::Beat(Instant::now() - HEARTBEAT_VALIDITY, wall());
        let slept = Proof::Beat(Instant::now(), wall() - HEARTBEAT_VALIDITY);
        for stale in [frozen, slept] {
            let fence = NodeFence::new(false);
            fence.renew(stale, false);
            assert_eq!(call(&fence, Term(0)).await, Err("held back"));
            let renew = async { fence.renew(Proof::as_of_now(), false) };
            assert_eq!(tokio::join!(call(&fence, Term(0)), renew).0, Ok(Some(())));
        }
    }

    #[tokio::test]
    async fn joining_again_does_not_revive_what_was_begun_before() {
        let fence = NodeFence::new(false);
        let term = fence.term();
        fence.lose(None);
        fence.renew(Proof::as_of_now(), false);
        assert_eq!(call(&fence, term).await, Ok(None));
        assert_eq!(call(&fence, fence.term()).await, Ok(Some(())));
    }
}
