//! Copies a SQLite database, whole, into an empty PostgreSQL one.

use std::collections::BTreeMap;
use std::path::Path;

use rota_core::base::{Code, Error, Result};

use crate::cluster::wake_message::{self, WakeMessage};
use crate::migrate::{MIGRATIONS, migrate};
use crate::sql::{Connection, Database, Location, Role, Row, Value, places};
use crate::tx::bug;
use crate::wake_signal::Wakeups;
use crate::{Tx, params};

/// What one statement carries at most. Rows differ in size by a factor of a million.
const PAGE_ROWS: usize = 200;
const PAGE_BYTES: usize = 4 << 20;

/// Returns how many rows each table had. It is one transaction, so a failure copies nothing. No
/// daemon may be using `from`. If that is a home's own, `node` is what the cluster will call it.
pub fn transfer(from: &Path, to: &str, node: Option<&str>) -> Result<BTreeMap<String, u64>> {
    let open = |location: Location| -> Result<Box<dyn Connection>> {
        let mut db = location.connect(Role::Writer)?.ok_or_else(bug)?;
        migrate(&mut *db, MIGRATIONS)?;
        db.begin()?;
        Ok(db)
    };
    let mut source = open(Location::Sqlite(from.to_owned()))?;
    let mut target = open(Location::Postgres(to.to_owned()))?;
    let mut wakeups = [(); 2].map(|()| Wakeups::default());
    let [unused, unheard] = &mut wakeups;
    let mut source = Tx::new(&mut *source, unused);
    let mut target = Tx::new(&mut *target, unheard);

    // Counting a large table can take longer than a writer may idle.
    target.db.script("SET LOCAL idle_in_transaction_session_timeout = 0")?;
    let sql = "SELECT name FROM sqlite_master WHERE type = 'table'
                 AND name NOT LIKE 'sqlite%' AND name NOT IN ('rota_schema', 'nodes')";
    let mut counts = BTreeMap::new();
    for table in source.all(sql, &[], Row::take::<String>)? {
        let count = format!("SELECT COUNT(*) FROM {table}");
        if target.count(&count, &[])? > 0 {
            let message = "that PostgreSQL database holds rota's data already, and was left as it \
                           is; name an empty one";
            return Err(Error::new(Code::InvalidRequest, message));
        }
        copy(&table, &mut source, &mut target)?;
        let rows = source.count(&count, &[])?;
        if target.count(&count, &[])? != rows {
            return Err(bug());
        }
        counts.insert(table, rows);
    }
    node.map_or(Ok(()), |node| target.place_all_on(node))?;
    target
        .db
        .commit_and_announce(&WakeMessage { origin: "-", wakeups: &wake_message::anything() })?;
    Ok(counts)
}

fn copy(table: &str, source: &mut Tx<'_>, target: &mut Tx<'_>) -> Result<()> {
    let mut names = |clause: &str| {
        let sql = format!("SELECT name FROM pragma_table_info($1) {clause}");
        source.all(&sql, params![table], Row::take::<String>)
    };
    let (columns, mut key) = (names("ORDER BY cid")?, names("WHERE pk > 0 ORDER BY pk")?);
    if key.is_empty() {
        key.push("rowid".into());
    }
    let (key_width, key, listed) = (key.len(), key.join(", "), columns.join(", "));
    let mut last: Vec<Value> = Vec::new();
    loop {
        let after = match last.len() {
            0 => String::new(),
            width => format!("WHERE ({key}) > {}", places(0, width)),
        };
        let sql =
            format!("SELECT {key}, {listed} FROM {table} {after} ORDER BY {key} LIMIT {PAGE_ROWS}");
        let rows = source.db.query(&sql, &last)?;
        if rows.is_empty() {
            return Ok(());
        }
        let (mut values, mut bytes) = (Vec::new(), 0);
        let mut rows = rows.into_iter().map(Row::into_values).peekable();
        while let Some(mut row) = rows.next() {
            last = row.by_ref().take(key_width).collect();
            values.extend(row.inspect(|value| {
                if let Value::Text(text) = value {
                    bytes += text.len();
                }
            }));
            if bytes >= PAGE_BYTES || rows.peek().is_none() {
                let starts = (0..values.len()).step_by(columns.len());
                let tuples: Vec<_> = starts.map(|start| places(start, columns.len())).collect();
                let sql = format!("INSERT INTO {table} ({listed}) VALUES {}", tuples.join(", "));
                target.execute(&sql, &std::mem::take(&mut values))?;
                bytes = 0;
            }
        }
    }
}
