use std::collections::HashMap;
use std::time::Duration;

use postgres::error::SqlState;
use postgres::types::{ToSql, Type};
use postgres::{Client, Config, NoTls, Statement};

use super::{Connection, Role, Row, StoreError, Value};

/// Advisory locks: "rota" in ASCII, and then which.
const WRITE_LOCK: &str = "1919906913, 1";
const DAEMON_LOCK: &str = "1919906913, 2";

pub(super) struct Postgres {
    /// `None` only while it is being dropped.
    client: Option<Client>,
    statements: HashMap<String, Statement>,
    role: Role,
}

impl Postgres {
    pub fn connect(url: &str, role: Role) -> Result<Self, StoreError> {
        let mut config: Config = url.parse().map_err(|_| {
            StoreError("database must be a URL such as postgres://user@host/rota".into())
        })?;
        config.application_name("rota").connect_timeout(Duration::from_secs(5));
        config.tcp_user_timeout(Duration::from_secs(30)).keepalives_idle(Duration::from_secs(15));
        let client = Some(config.connect(NoTls).map_err(explain)?);
        let mut connection = Self { client, statements: HashMap::new(), role };
        connection.script("SET statement_timeout = '60s'; SET lock_timeout = '5s'")?;
        if role == Role::Writer {
            // A starting daemon takes over every running run, which is safe only if it is alone.
            let locked = connection
                .client()?
                .batch_execute(&format!("SELECT pg_advisory_lock({DAEMON_LOCK})"));
            locked.map_err(|error| match error.code() {
                Some(&SqlState::LOCK_NOT_AVAILABLE) => StoreError(
                    "another rota daemon is using this PostgreSQL database; stop it, or give this \
                     one a database of its own"
                        .into(),
                ),
                _ => explain(error),
            })?;
        }
        Ok(connection)
    }

    fn client(&mut self) -> Result<&mut Client, StoreError> {
        self.client.as_mut().ok_or_else(|| StoreError("the connection is closed".into()))
    }

    fn run<T>(
        &mut self,
        sql: &str,
        params: &[Value],
        run: impl FnOnce(&mut Client, &Statement, &[&(dyn ToSql + Sync)]) -> Result<T, postgres::Error>,
    ) -> Result<T, StoreError> {
        let statement = match self.statements.get(sql) {
            Some(statement) => statement.clone(),
            None => {
                let statement = self.client()?.prepare(sql).map_err(explain)?;
                self.statements.insert(sql.to_owned(), statement.clone());
                statement
            }
        };
        let typed = params.iter().zip(statement.params()).map(|(value, wanted)| match value {
            Value::Int(number) => number as &(dyn ToSql + Sync),
            Value::Text(text) => text,
            Value::Null if *wanted == Type::INT8 => &None::<i64>,
            Value::Null => &None::<String>,
        });
        run(self.client()?, &statement, &typed.collect::<Vec<_>>()).map_err(explain)
    }
}

impl Connection for Postgres {
    fn begin(&mut self) -> Result<(), StoreError> {
        match self.role {
            Role::Writer => {
                self.script(&format!("BEGIN; SELECT pg_advisory_xact_lock({WRITE_LOCK})"))
            }
            Role::Reader => self.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"),
        }
    }

    /// After an error `COMMIT` rolls back and reports success, whereas the `SELECT` fails.
    fn commit(&mut self) -> Result<(), StoreError> {
        self.script("SELECT 1; COMMIT")
    }

    fn script(&mut self, sql: &str) -> Result<(), StoreError> {
        self.client()?.batch_execute(sql).map_err(explain)
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64, StoreError> {
        self.run(sql, params, |client, statement, params| client.execute(statement, params))
    }

    fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>, StoreError> {
        self.run(sql, params, |client, statement, params| {
            client.query(statement, params)?.iter().map(row).collect()
        })
    }

    /// Text sorts by its bytes, as in SQLite, whatever the database's locale.
    fn dialect(&self, schema: &str) -> String {
        schema.replace(" TEXT", " TEXT COLLATE \"C\"")
    }

    fn has_table(&mut self, name: &str) -> Result<bool, StoreError> {
        let sql = "SELECT 1 WHERE to_regclass(CAST($1 AS TEXT)) IS NOT NULL";
        Ok(!self.query(sql, crate::params![name])?.is_empty())
    }

    /// A server's backups are its operator's. The migration is one transaction all the same.
    fn back_up(&mut self, _version: u32) -> Result<(), StoreError> {
        Ok(())
    }
}

impl Drop for Postgres {
    /// The client blocks on a runtime of its own as it closes, which an async thread may not do.
    fn drop(&mut self) {
        let parts = (std::mem::take(&mut self.statements), self.client.take());
        let _ = std::thread::spawn(move || drop(parts)).join();
    }
}

fn row(row: &postgres::Row) -> Result<Row, postgres::Error> {
    let values = row.columns().iter().enumerate().map(|(place, column)| {
        let value = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<i64>>(place)?.map(Value::Int),
            Type::INT4 => row.try_get::<_, Option<i32>>(place)?.map(|n| Value::Int(n.into())),
            _ => row.try_get::<_, Option<String>>(place)?.map(Value::Text),
        };
        Ok(value.unwrap_or(Value::Null))
    });
    values.collect::<Result<Vec<_>, _>>().map(Row::from)
}

/// A server's detail line can quote a row, so only its main message is kept.
fn explain(error: postgres::Error) -> StoreError {
    StoreError(match (error.as_db_error(), std::error::Error::source(&error)) {
        (Some(refusal), _) => format!("PostgreSQL says: {}", refusal.message()),
        (None, cause) => format!(
            "PostgreSQL cannot be reached ({error}{}), so rota takes no new work; check the server \
             and `database` in config.toml",
            cause.map(|cause| format!(": {cause}")).unwrap_or_default()
        ),
    })
}
