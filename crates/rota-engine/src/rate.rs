//! Counts each caller's requests.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use rota_core::access::rights::Actor;
use rota_core::base::Result;
use rota_core::settings::caller_limits::{CallerLimits, Window};

#[derive(Default)]
pub(crate) struct Rates(Mutex<HashMap<String, Window>>);

impl Rates {
    pub fn count(&self, actor: &Actor, limits: CallerLimits, now: Timestamp) -> Result<()> {
        if actor.is_owner() {
            return Ok(());
        }
        let mut windows = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Only before it would grow, so that it holds little more than one minute's callers.
        if windows.len() == windows.capacity() {
            windows.retain(|_, window| !window.is_over(now));
        }
        limits.count_request(windows.entry(actor.name.clone()).or_insert(Window::open(now)), now)
    }
}
