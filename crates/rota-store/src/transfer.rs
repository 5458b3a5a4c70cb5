//! Copies a SQLite database, whole, into an empty PostgreSQL one.

use std::collections::BTreeMap;
use std::path::Path;

use rota_core::base::{Code, Error, Result};

use crate::cluster::wake_message::{self, WakeMessage};
use crate::copy::Table;
use crate::migrate::{MIGRATIONS, migrate};
use crate::sql::{Database, Location, Role};
use crate::tx::{Tx, bug};

/// Returns how many rows each table had. It is one transaction, so a failure copies nothing. No
/// daemon may be using `from`. If that is a home's own, `node` is what the cluster will call it.
pub fn transfer(from: &Path, to: &str, node: Option<&str>) -> Result<BTreeMap<String, u64>> {
    let open = |location: Location| -> Result<Tx> {
        let mut db = location.connect(Role::Writer)?.ok_or_else(bug)?;
        migrate(&mut *db, MIGRATIONS)?;
        db.begin()?;
        Ok(Tx::new(db))
    };
    let mut source = open(Location::Sqlite(from.to_owned()))?;
    let mut target = open(Location::Postgres(to.to_owned()))?;
    // Counting a large table can take longer than a writer may idle.
    target.db.script("SET LOCAL idle_in_transaction_session_timeout = 0")?;
    let mut counts = BTreeMap::new();
    for table in Table::all(&mut source)?.into_iter().filter(|table| table.name != "nodes") {
        let count = format!("SELECT COUNT(*) FROM {}", table.name);
        if target.count(&count, &[])? > 0 {
            let message = "that PostgreSQL database holds rota's data already, and was left as it \
                           is; name an empty one";
            return Err(Error::new(Code::InvalidRequest, message));
        }
        table.copy(&mut source, &mut target)?;
        let rows = source.count(&count, &[])?;
        if target.count(&count, &[])? != rows {
            return Err(bug());
        }
        counts.insert(table.name, rows);
    }
    node.map_or(Ok(()), |node| target.place_all_on(node))?;
    let wakeups = &wake_message::anything();
    target.db.commit_and_announce(&WakeMessage { origin: "-", wakeups })?;
    Ok(counts)
}
