//! One writer at a time in a chat's topic, so that a card and a result cannot both open it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use rota_store::TopicKey;
use tokio::sync::Mutex as Lock;

#[derive(Default)]
pub(crate) struct TopicLocks(Mutex<HashMap<TopicKey, Weak<Lock<()>>>>);

impl TopicLocks {
    pub fn of(&self, key: &TopicKey) -> Arc<Lock<()>> {
        let mut locks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(key).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(key.clone(), Arc::downgrade(&lock));
        lock
    }
}
