use rota_core::error::Result;

use crate::alarm::Wakeups;
use crate::sql::{Connection, FromColumn, Row, Value};

/// One command's view of the database. If the command returns an error, none of it happened.
pub struct Tx<'a> {
    pub(crate) db: &'a mut dyn Connection,
    pub(crate) wakeups: &'a mut Wakeups,
}

impl Tx<'_> {
    pub fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        Ok(self.db.execute(sql, params)?)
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
    pub(crate) fn next_seq(&mut self, table: &str) -> Result<u64> {
        Ok(self.count(&format!("SELECT MAX(seq) FROM {table}"), &[])? + 1)
    }

    /// Runs `part` so that an error undoes it alone. The outer error is the database's own.
    pub(crate) fn attempt<T>(
        &mut self,
        part: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Result<T>> {
        self.execute("SAVEPOINT part", &[])?;
        let metered = self.wakeups.metered.len();
        let outcome = part(self);
        if let Err(error) = &outcome {
            self.wakeups.metered.truncate(metered);
            // A full disk rolls the whole transaction back, and its error says more than this one.
            self.db.script("ROLLBACK TO SAVEPOINT part").map_err(|_| error.clone())?;
        }
        self.execute("RELEASE SAVEPOINT part", &[])?;
        Ok(outcome)
    }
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
