//! Lets the jobs that start together share a search of the system, which takes milliseconds.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A change within this time is treated as if the job had started that much earlier.
const LIFETIME: Duration = Duration::from_millis(250);

/// The latest searches: when each began, all that it was given, and its result.
pub(super) struct RecentSearches<Key, Found>(Mutex<Vec<(Instant, Key, Found)>>);

impl<Key: PartialEq, Found: Clone> RecentSearches<Key, Found> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn get_or<E>(
        &self,
        key: Key,
        search: impl FnOnce(&Key) -> Result<Found, E>,
    ) -> Result<Found, E> {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        recent.retain(|(began, ..)| began.elapsed() < LIFETIME);
        if let Some((.., found)) = recent.iter().find(|(_, its_key, _)| *its_key == key) {
            return Ok(found.clone());
        }
        let (began, found) = (Instant::now(), search(&key)?);
        recent.push((began, key, found.clone()));
        Ok(found)
    }
}
