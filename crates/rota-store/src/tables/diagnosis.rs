//! Checks of the database itself.

use jiff::Timestamp;
use rota_core::base::Result;

use crate::Tx;
use crate::cluster::NOW;

impl Tx {
    /// Reads every page.
    pub fn is_sqlite_sound(&mut self) -> Result<bool> {
        Ok(self.value::<String>("PRAGMA quick_check(1)", &[])?.as_deref() == Some("ok"))
    }

    /// Writes a page, and leaves the data as it was.
    pub(crate) fn trial_write(&mut self) -> Result<()> {
        self.execute("INSERT INTO tallies (name, total) VALUES ('trial write', 0)", &[])?;
        self.execute("DELETE FROM tallies WHERE name = 'trial write'", &[]).map(drop)
    }

    pub fn postgres_clock(&mut self) -> Result<Option<Timestamp>> {
        self.value(&format!("SELECT {NOW}"), &[])
    }

    /// The latest time at which a plan was saved or fired.
    pub fn last_armed(&mut self) -> Result<Option<Timestamp>> {
        self.value("SELECT MAX(armed_at) FROM plans", &[])
    }
}
