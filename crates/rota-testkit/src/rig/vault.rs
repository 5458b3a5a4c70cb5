use std::collections::BTreeSet;
use std::sync::Mutex;

use rota_core::base::Result;
use rota_core::ports::Vault;

/// Keeps the names of secrets, in memory.
#[derive(Default)]
pub(super) struct FakeVault(Mutex<BTreeSet<String>>);

impl Vault for FakeVault {
    fn names(&self) -> Result<Vec<String>> {
        Ok(self.0.lock().unwrap().iter().cloned().collect())
    }

    fn set(&self, name: &str, _: &str) -> Result<()> {
        self.0.lock().unwrap().insert(name.into());
        Ok(())
    }

    fn remove(&self, name: &str) -> Result<()> {
        self.0.lock().unwrap().remove(name);
        Ok(())
    }
}
