use std::collections::BTreeMap;

use rota_core::base::{Code, Error, Result};

use crate::meter::Metered;
use crate::sql::{Connection, FromColumn, Row, Value};
use crate::wake_signal::Wakeups;

/// How to set, undo and release the savepoint at each depth.
const SAVEPOINTS: [[&str; 3]; 3] = [
    ["SAVEPOINT a", "ROLLBACK TO SAVEPOINT a", "RELEASE SAVEPOINT a"],
    ["SAVEPOINT b", "ROLLBACK TO SAVEPOINT b", "RELEASE SAVEPOINT b"],
    ["SAVEPOINT c", "ROLLBACK TO SAVEPOINT c", "RELEASE SAVEPOINT c"],
];

/// One command's view of the database. If the command returns an error, none of it happened.
pub struct Tx<'a> {
    pub(crate) db: &'a mut dyn Connection,
    pub(crate) wakeups: &'a mut Wakeups,
    /// How many savepoints it is within.
    depth: usize,
    /// The last `seq` that it gave out in each table.
    seqs: BTreeMap<&'static str, u64>,
    /// What it has yet to add to each tally. Within a savepoint, that is written once at the end.
    pub(crate) untallied: BTreeMap<String, i64>,
}

impl<'a> Tx<'a> {
    pub(crate) fn new(db: &'a mut dyn Connection, wakeups: &'a mut Wakeups) -> Self {
        Self { db, wakeups, depth: 0, seqs: BTreeMap::new(), untallied: BTreeMap::new() }
    }

    /// Runs a statement whose count nobody needs. Its error may come from a later one.
    pub(crate) fn submit(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        self.wakeups.has_written = true;
        Ok(self.db.submit(sql, params)?)
    }

    pub fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        let changed = self.db.execute(sql, params)?;
        self.wakeups.has_written |= changed > 0;
        Ok(changed)
    }

    pub fn all<T>(
        &mut self,
        sql: &str,
        params: &[Value],
        mut read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.db.query(sql, params)?.into_iter().map(|mut row| read(&mut row)).collect()
    }

    pub fn first<T>(
        &mut self,
        sql: &str,
        params: &[Value],
        read: impl FnOnce(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.db.query(sql, params)?.first_mut().map(read).transpose()
    }

    /// The first column of the first row, unless there is none or it is NULL.
    pub fn value<T: FromColumn>(&mut self, sql: &str, params: &[Value]) -> Result<Option<T>> {
        Ok(self.first(sql, params, Row::take::<Option<T>>)?.flatten())
    }

    pub fn count(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        Ok(self.value(sql, params)?.unwrap_or(0))
    }

    /// The next number in a table's `seq`. With one writer, nobody else can take it.
    pub(crate) fn next_seq(&mut self, table: &'static str) -> Result<u64> {
        let last = match self.seqs.get(table) {
            Some(last) => *last,
            None => self.count(&format!("SELECT MAX(seq) FROM {table}"), &[])?,
        };
        self.seqs.insert(table, last + 1);
        Ok(last + 1)
    }

    pub(crate) fn meter(&mut self, metered: Metered) {
        self.wakeups.metered.push(metered);
    }

    pub(crate) fn is_within_a_savepoint(&self) -> bool {
        self.depth > 0
    }

    /// Runs `part` so that an error undoes it alone. The outer error is the database's own.
    pub fn attempt<T>(&mut self, part: impl FnOnce(&mut Tx<'_>) -> Result<T>) -> Result<Result<T>> {
        // Under one name, a savepoint that was never set would be mistaken for the one around it.
        let [set, undo, release] = SAVEPOINTS.get(self.depth).ok_or_else(bug)?;
        self.write_tallies()?;
        self.seqs.clear();
        self.db.submit(set, &[])?;
        let (metered, has_written) = (self.wakeups.metered.len(), self.wakeups.has_written);
        let mut inner = Tx { depth: self.depth + 1, ..Tx::new(self.db, self.wakeups) };
        let outcome = part(&mut inner).and_then(|value| inner.write_tallies().map(|()| value));
        let flushed = self.db.flush();
        let outcome = outcome.and_then(|value| Ok(flushed.map(|()| value)?));
        if let Err(error) = &outcome {
            self.wakeups.metered.truncate(metered);
            self.wakeups.has_written = has_written;
            // A full disk rolls the whole transaction back, and its error says more than this one.
            self.db.script(undo).map_err(|_| error.clone())?;
        }
        self.db.submit(release, &[])?;
        Ok(outcome)
    }
}

pub(crate) fn bug() -> Error {
    Error::new(Code::InternalError, "rota hit a bug and changed nothing; see the daemon's log")
}

/// A `LIKE` pattern, for `ESCAPE '!'`, that finds `text` within a lower-case column.
pub(crate) fn containing(text: &str) -> String {
    let escaped = text.to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
    format!("%{escaped}%")
}

/// Every id that starts with `prefix` sorts from it up to this.
pub(crate) fn past_prefix(prefix: &str) -> String {
    format!("{prefix}~")
}
