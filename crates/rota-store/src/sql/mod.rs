//! The little that the store asks of a database, and an adapter for each of the two.
//!
//! Statements are written once, with `$1` parameters, over two types: `BIGINT` and `TEXT`.

pub(crate) mod postgres;
mod row;
mod sqlite;
mod value;
mod values;

use std::path::PathBuf;

use rota_core::base::{Code, Error};
pub use row::*;
pub(crate) use sqlite::explain;
pub use value::*;
pub(crate) use values::{Values, values};

/// Says what is wrong with the database and what to do, and holds none of its data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(pub String);

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::new(Code::Unavailable, error.0)
    }
}

/// For [`Connection::dialect`]: what stands before a table's name within the `WITH` clause that hides it.
pub(crate) const STORED: &str = "STORED.";

/// For [`Connection::dialect`]: SQLite's name of the function that finds a text in another.
pub(crate) const FIND: &str = "INSTR";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Writer,
    Reader,
}

pub trait Database: Send + Sync {
    /// `None` for a reader, if the database has not been created yet.
    fn connect(&self, role: Role) -> Result<Option<Box<dyn Connection>>, StoreError>;

    /// The URL of a database that other nodes may share.
    fn server(&self) -> Option<&str> {
        None
    }

    /// Whether transactions that lock different rows can write at the same time.
    fn has_row_locks(&self) -> bool {
        self.server().is_some()
    }
}

/// A statement and its parameters.
pub type Statement = (String, Vec<Value>);

pub trait Connection: Send {
    /// Starts a transaction: under the exclusive lock for a writer, on a snapshot for a reader.
    fn begin(&mut self) -> Result<(), StoreError>;

    /// Starts a writer's transaction that excludes only those of [`Self::begin`]. Its error may come
    /// from a later call.
    fn begin_concurrent(&mut self) -> Result<(), StoreError> {
        self.begin()
    }

    /// Ends the transaction, and need not wait for that.
    fn roll_back(&mut self) -> Result<(), StoreError> {
        self.execute("ROLLBACK", &[]).map(drop)
    }

    /// Whether each call waits for a trip over a network.
    fn is_remote(&self) -> bool {
        false
    }

    /// Returns once the transaction is on disk. An error leaves its fate unknown.
    fn commit(&mut self) -> Result<(), StoreError>;

    /// Commits, and tells any other nodes `message`, which holds no quote.
    fn commit_and_announce(&mut self, _message: &dyn std::fmt::Display) -> Result<(), StoreError> {
        self.commit()
    }

    /// Runs statements that take no parameters and return nothing.
    fn script(&mut self, sql: &str) -> Result<(), StoreError>;

    /// Returns how many rows it changed.
    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64, StoreError>;

    fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>, StoreError>;

    /// Each query's rows, in one trip to a server.
    fn query_all(&mut self, queries: &[Statement]) -> Result<Vec<Vec<Row>>, StoreError> {
        queries.iter().map(|(sql, params)| self.query(sql, params)).collect()
    }

    /// Runs a statement no later than the next call of another method, which then has its error.
    /// That saves a trip to a server.
    fn submit(&mut self, sql: &str, params: &[Value]) -> Result<(), StoreError> {
        self.execute(sql, params).map(drop)
    }

    /// Waits for what was submitted.
    fn flush(&mut self) -> Result<(), StoreError> {
        Ok(())
    }

    /// The shared schema's text in this database's own types.
    fn dialect(&self, schema: &str) -> String;

    fn text_search(&self) -> &'static TextSearch;

    /// Gives up to `pages` free pages back to the disk, and returns how many. A server does that itself.
    fn shrink(&mut self, _pages: u64) -> Result<u64, StoreError> {
        Ok(0)
    }

    /// Does what a database of an earlier schema needs and no transaction can.
    fn after_migration(&mut self) {}

    fn has_table(&mut self, name: &str) -> Result<bool, StoreError>;

    /// Makes the place for the tables of a new database, where the server has such places.
    fn create_namespace(&mut self) -> Result<(), StoreError> {
        Ok(())
    }

    /// Keeps a copy from before a migration, where the database is rota's own to copy.
    fn back_up(&mut self, version: u32) -> Result<(), StoreError>;
}

/// A database's own full-text index, as the table `run_search` with the columns `rowid` and `words`.
/// It is given words that rota has split, so that both databases find the same.
pub struct TextSearch {
    pub(crate) schema: &'static str,
    /// The value for `words`, from the words in `$2` with spaces between them.
    pub(crate) document: &'static str,
    /// The condition that a row matches the query `VALUE`.
    pub(crate) matches: &'static str,
    /// What stands before and after each word of a query, and between two.
    pub(crate) syntax: [&'static str; 3],
}

/// Stands in the shared schema for [`TextSearch::schema`].
const SEARCH_INDEX: &str = "CREATE SEARCH INDEX";

#[derive(Clone, PartialEq, Eq)]
pub enum Location {
    Sqlite(PathBuf),
    /// A connection URL, which may hold a password.
    Postgres(String),
}

impl Database for Location {
    fn connect(&self, role: Role) -> Result<Option<Box<dyn Connection>>, StoreError> {
        Ok(Some(match self {
            Self::Sqlite(path) if role == Role::Reader && !path.exists() => return Ok(None),
            Self::Sqlite(path) => Box::new(sqlite::Sqlite::open(path, role)?),
            Self::Postgres(url) => Box::new(postgres::Postgres::connect(url, role)?),
        }))
    }

    fn server(&self) -> Option<&str> {
        match self {
            Self::Sqlite(_) => None,
            Self::Postgres(url) => Some(url),
        }
    }
}

/// A database that lives only as long as this connection.
pub(crate) fn in_memory() -> Result<Box<dyn Connection>, StoreError> {
    Ok(Box::new(sqlite::Sqlite::open(":memory:".as_ref(), Role::Writer)?))
}

/// `($1, $2)`, counting on from `before`.
pub(crate) fn places(before: usize, count: usize) -> String {
    let mut text = String::with_capacity(6 * count + 1);
    for place in 1..=count {
        text += if place == 1 { "($" } else { ", $" };
        text += itoa::Buffer::new().format(before + place);
    }
    text + ")"
}
