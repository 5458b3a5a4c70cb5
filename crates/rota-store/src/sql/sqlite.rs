use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, Null, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::{Connection, Role, Row, SEARCH_INDEX, StoreError, TextSearch, Value};

/// A commit writes each page that it touched, most of them for one entry of an index.
const PAGE_BYTES: u32 = 2048;

/// How long the log grows before it is moved into the database, which holds writes up. A longer one
/// is slower to fill for the first time, and to read after a crash.
const LOG_PAGES: u32 = (8 << 20) / PAGE_BYTES;

/// Holds what several batches of a burst touch. More would stay in use as memory, and save little.
const WRITER_CACHE_KIB: i32 = 3 << 10;

pub(super) struct Sqlite {
    db: rusqlite::Connection,
    path: PathBuf,
    role: Role,
    has_shrunk: bool,
}

impl Sqlite {
    pub fn open(path: &Path, role: Role) -> Result<Self, StoreError> {
        let access = match role {
            Role::Writer => OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
            Role::Reader => OpenFlags::SQLITE_OPEN_READ_ONLY,
        };
        let open = || {
            let flags = access | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let db = rusqlite::Connection::open_with_flags(path, flags)?;
            db.busy_timeout(Duration::from_secs(5))?;
            db.set_prepared_statement_cache_capacity(256);
            // Otherwise a statement is compiled afresh for each value of a parameter such as a limit.
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            if role == Role::Writer {
                db.pragma_update(None, "cache_size", -WRITER_CACHE_KIB)?;
                db.pragma_update(None, "page_size", PAGE_BYTES)?;
                if db.pragma_query_value(None, "page_count", |row| row.get::<_, i64>(0))? == 0 {
                    db.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
                }
                db.pragma_update(None, "journal_mode", "WAL")?;
                db.pragma_update(None, "journal_size_limit", 2 * LOG_PAGES * PAGE_BYTES)?;
                db.pragma_update(None, "wal_autocheckpoint", LOG_PAGES)?;
                db.pragma_update(None, "synchronous", "FULL")?;
                // On macOS a plain sync leaves the data in the drive's cache.
                db.pragma_update(None, "fullfsync", "ON")?;
                // Savepoints would otherwise spill into the system's temporary folder.
                db.pragma_update(None, "temp_store", "MEMORY")?;
            }
            Ok(db)
        };
        let db = open().map_err(|error| explain(path, &error))?;
        Ok(Self { db, path: path.to_owned(), role, has_shrunk: false })
    }

    fn run<T>(
        &self,
        sql: &str,
        run: impl FnOnce(&mut rusqlite::Statement<'_>) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        // SQLite would number `$2, $1` by their order in the text.
        let statement = self.db.prepare_cached(&sql.replace('$', "?"));
        statement.and_then(|mut s| run(&mut s)).map_err(|error| explain(&self.path, &error))
    }
}

impl Connection for Sqlite {
    fn begin(&mut self) -> Result<(), StoreError> {
        let begin = if self.role == Role::Writer { "BEGIN IMMEDIATE" } else { "BEGIN" };
        self.execute(begin, &[]).map(drop)
    }

    fn commit(&mut self) -> Result<(), StoreError> {
        self.execute("COMMIT", &[])?;
        // The file gets shorter only when the log is moved into it, which the next commits would do too.
        if std::mem::take(&mut self.has_shrunk) {
            _ = self.script("PRAGMA wal_checkpoint(PASSIVE)");
        }
        Ok(())
    }

    fn script(&mut self, sql: &str) -> Result<(), StoreError> {
        self.db.execute_batch(sql).map_err(|error| explain(&self.path, &error))
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64, StoreError> {
        self.run(sql, |statement| Ok(statement.execute(params_from_iter(params))? as u64))
    }

    fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>, StoreError> {
        self.run(sql, |statement| {
            let columns = statement.column_count();
            let rows = statement.query_map(params_from_iter(params), |row| {
                let mut values = Vec::with_capacity(columns);
                for column in 0..columns {
                    values.push(value(row.get_ref(column)?));
                }
                Ok(Row::from(values))
            })?;
            rows.collect()
        })
    }

    /// Only `INTEGER` makes a primary key the row's own id.
    fn dialect(&self, schema: &str) -> String {
        let schema = schema.replace(super::STORED, "main.");
        schema.replace("BIGINT", "INTEGER").replace(SEARCH_INDEX, self.text_search().schema)
    }

    fn text_search(&self) -> &'static TextSearch {
        &TextSearch {
            // It keeps the words too. Without them, deleting needs an option that the `sqlite3` of
            // Debian 12 cannot read.
            schema: "CREATE VIRTUAL TABLE run_search USING fts5
                       (words, detail = none, columnsize = 0, tokenize = ascii)",
            document: "$2",
            matches: "run_search MATCH VALUE",
            syntax: ["\"", "\"*", " AND "],
        }
    }

    fn shrink(&mut self, pages: u64) -> Result<u64, StoreError> {
        // It gives a row for each page.
        let freed = self.query(&format!("PRAGMA incremental_vacuum({pages})"), &[])?.len() as u64;
        self.has_shrunk |= freed > 0;
        Ok(freed)
    }

    /// A file can shrink only if it was laid out for that, which takes writing it anew. If the disk has
    /// no room for that, the file works as before.
    fn after_migration(&mut self) {
        let layout = self.db.pragma_query_value(None, "auto_vacuum", |row| row.get::<_, i64>(0));
        if layout.is_ok_and(|layout| layout == 0) {
            let rewrite = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA temp_store = FILE; VACUUM";
            if let Err(error) = self.script(rewrite) {
                tracing::warn!(%error, "the database could not be laid out so that it can shrink");
            }
            _ = self.script("PRAGMA temp_store = MEMORY; PRAGMA wal_checkpoint(TRUNCATE)");
        }
    }

    fn has_table(&mut self, name: &str) -> Result<bool, StoreError> {
        let found = self.query("SELECT 1 FROM sqlite_master WHERE name = $1", crate::params![name]);
        Ok(!found?.is_empty())
    }

    fn back_up(&mut self, version: u32) -> Result<(), StoreError> {
        let copy = self.path.with_extension(format!("v{version}.backup"));
        // One that is there is from an attempt that never migrated, and SQLite will not replace it.
        let _ = std::fs::remove_file(&copy);
        self.execute("VACUUM INTO $1", crate::params![&*copy.to_string_lossy()]).map(drop)
    }
}

impl ToSql for Value {
    fn to_sql(&self, parameter: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Null => Null.to_sql(parameter),
            Self::Int(number) => number.to_sql(parameter),
            Self::Text(text) => text.to_sql(parameter),
        }
    }
}

fn value(column: ValueRef<'_>) -> Value {
    match column {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Int(number),
        // A sum that overflowed.
        ValueRef::Real(number) => Value::Int(number as i64),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Value::Text(encoding_rs::UTF_8.decode_without_bom_handling(bytes).0.into_owned())
        }
    }
}

pub(crate) fn explain(path: &Path, error: &rusqlite::Error) -> StoreError {
    let path = path.display();
    StoreError(match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => format!(
            "the disk that holds {path} is full, so rota takes no new work; free some space and it \
             goes on, with nothing lost"
        ),
        Some(ErrorCode::SystemIoFailure) => format!(
            "{path} cannot be read or written, so rota takes no new work; check that its disk has \
             space and works"
        ),
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => format!(
            "{path} is damaged or is not a database, and was left as it is; restore a backup, or \
             move it away to start afresh"
        ),
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            format!("{path} cannot be opened; check that it is a file that this user may write")
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            format!("{path} is locked by another program; close that program")
        }
        _ => format!("the database {path} failed: {error}"),
    })
}
