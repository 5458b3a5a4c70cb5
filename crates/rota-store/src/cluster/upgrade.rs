//! Keeps a migration from changing the database under nodes of an older version.

use rota_core::run::node::NODE_TIMEOUT;

use super::clock::NOW;
use crate::migrate::{MIGRATIONS, version};
use crate::sql::Connection;
use crate::{StoreError, params};

/// An older node would go on firing, and would take what it cannot read for damage.
pub(crate) fn check_no_older_node_is_up(db: &mut dyn Connection) -> Result<(), StoreError> {
    if !(1..MIGRATIONS.len()).contains(&version(db, MIGRATIONS)?) {
        return Ok(());
    }
    let sql =
        format!("SELECT name FROM nodes WHERE state = 'up' AND beat_at + $1 > {NOW} ORDER BY name");
    let rows = db.query(&sql, params![NODE_TIMEOUT])?;
    let names: Vec<String> = rows.into_iter().filter_map(|mut row| row.take().ok()).collect();
    if names.is_empty() {
        return Ok(());
    }
    Err(StoreError(format!(
        "this rota must migrate the database, and nodes of an older version are up: {}; run `rota \
         stop` on each, and then start this one",
        names.join(", ")
    )))
}
