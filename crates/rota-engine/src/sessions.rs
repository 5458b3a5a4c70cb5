//! Login codes and the sessions of the web pages.
//!
//! They live in memory alone: no backup holds one, and a restart signs every browser out.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use rota_api::ops::Pass;
use rota_api::{BearerText, Code, Error, Result};
use rota_core::{firing, token};

/// Long enough to paste a link into another machine's browser.
const CODE_LIFE: Duration = Duration::from_secs(5 * 60);
const SESSION_LIFE: Duration = Duration::from_secs(14 * 24 * 3600);

/// Of each kind. One more pushes the oldest out.
const MOST_PASSES: usize = 64;

#[derive(Default)]
pub(crate) struct Sessions {
    codes: Passes,
    open: Passes,
}

impl Sessions {
    pub fn new_code(&self, now: Timestamp) -> Pass {
        self.codes.issue(firing::later(now, CODE_LIFE))
    }

    pub fn open(&self, code: &BearerText, now: Timestamp) -> Result<Pass> {
        let mut codes = self.codes.lock();
        let place = codes.iter().position(|issued| issued.admits(code, now));
        place.and_then(|place| codes.remove(place)).ok_or_else(|| {
            Error::new(Code::Unauthorized, "this link has been used or has expired")
        })?;
        Ok(self.open.issue(firing::later(now, SESSION_LIFE)))
    }

    /// What the record calls the session that has this secret.
    pub fn name_of(&self, secret: &BearerText, now: Timestamp) -> Result<String> {
        let open = self.open.lock();
        let found = open.iter().find(|issued| issued.admits(secret, now));
        found
            .map(|issued| issued.name.clone())
            .ok_or_else(|| Error::new(Code::Unauthorized, "this browser's session has ended"))
    }

    pub fn close(&self, name: &str) {
        self.open.lock().retain(|issued| issued.name != name);
    }
}

#[derive(Default)]
struct Passes(Mutex<VecDeque<Issued>>);

struct Issued {
    name: String,
    hash: String,
    expires_at: Timestamp,
}

impl Issued {
    fn admits(&self, BearerText(text): &BearerText, now: Timestamp) -> bool {
        now < self.expires_at && token::matches(text, &self.hash)
    }
}

impl Passes {
    fn lock(&self) -> MutexGuard<'_, VecDeque<Issued>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn issue(&self, expires_at: Timestamp) -> Pass {
        let (id, text) = token::mint();
        let mut passes = self.lock();
        if passes.len() == MOST_PASSES {
            passes.pop_front();
        }
        passes.push_back(Issued {
            name: format!("web:{id}"),
            hash: token::hash(&text),
            expires_at,
        });
        Pass { secret: BearerText(text), expires_at }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    #[test]
    fn a_code_and_a_session_each_end_on_time() {
        let sessions = Sessions::default();
        let code = sessions.new_code(NOW);
        assert!(sessions.open(&code.secret, code.expires_at).is_err());
        let session = sessions.open(&code.secret, firing::just_before(code.expires_at)).unwrap();
        assert!(sessions.name_of(&session.secret, firing::just_before(session.expires_at)).is_ok());
        assert!(sessions.name_of(&session.secret, session.expires_at).is_err());
    }

    #[test]
    fn a_code_is_no_session_and_a_session_is_no_code() {
        let sessions = Sessions::default();
        let code = sessions.new_code(NOW);
        assert!(sessions.name_of(&code.secret, NOW).is_err());
        let session = sessions.open(&code.secret, NOW).unwrap();
        assert!(sessions.open(&session.secret, NOW).is_err());
    }
}
