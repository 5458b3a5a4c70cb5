use rota_core::base::Result;
use rota_core::lifecycle::Gates;
use rota_core::run::gate::Gate;

use crate::sql::values;
use crate::{Tx, params};

impl Tx {
    /// A gate that cannot be read is left out, since the next fault makes a new one.
    pub(crate) fn gates(&mut self) -> Result<Gates> {
        let read: Vec<(String, Result<Gate>)> = self.all("SELECT service, gate FROM gates", &[])?;
        Ok(Gates(read.into_iter().filter_map(|(key, gate)| Some((key, gate.ok()?))).collect()))
    }

    /// A healthy service has no row.
    pub(crate) fn put_gate(&mut self, key: &str, gate: &Gate) -> Result<()> {
        if *gate == Gate::default() {
            return self.submit("DELETE FROM gates WHERE service = $1", params![key]);
        }
        self.upsert("gates", values! { service = key }, values! { gate })
    }
}
