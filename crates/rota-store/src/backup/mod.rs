//! A backup: one SQLite file, whichever database it was made from, that also holds the home's files.

mod carry_over;
mod files;

use std::path::Path;

use jiff::Timestamp;
use rota_core::access::audit::AuditEntry;
use rota_core::base::{Code, Error, Result, RunId};
use rota_core::daemon::drain::Drain;
use serde::Serialize;

pub use self::carry_over::carry_over;
pub use self::files::HomeFile;
use crate::migrate::{MIGRATIONS, migrate, version};
use crate::sql::{Connection, Database, FromColumn, Location, Role, Row, Value};
use crate::tx::bug;
use crate::wake_signal::Wakeups;
use crate::{Tx, params};

/// How many rows are read at once. One can be a few megabytes.
const PAGE: usize = 100;

#[derive(Clone, Debug, Serialize)]
pub struct Contents {
    pub made_at: Timestamp,
    pub plans: u64,
    pub runs: u64,
}

pub struct Unpacked {
    pub contents: Contents,
    pub files: Vec<HomeFile>,
    /// These may have gone on after the backup was made.
    pub unfinished: Vec<RunId>,
    pub is_of_a_cluster: bool,
}

/// Fills the empty file `to` from one snapshot of a database, which may be in use meanwhile.
pub fn pack(from: &Location, to: &Path, files: &[HomeFile], now: Timestamp) -> Result<Contents> {
    let nothing = || Error::new(Code::NotFound, "there is no database yet, so nothing to back up");
    let mut source = from.connect(Role::Reader)?.ok_or_else(nothing)?;
    let migrations = match version(&mut *source, MIGRATIONS)? {
        0 => return Err(nothing()),
        done => &MIGRATIONS[..done],
    };
    let mut backup;
    if matches!(from, Location::Sqlite(_)) {
        source.execute("VACUUM INTO $1", params![&*to.to_string_lossy()])?;
        backup = open(to)?;
    } else {
        backup = open(to)?;
        migrate(&mut *backup, migrations)?;
        source.begin()?;
        change(&mut *backup, |tx| copy_from_postgres(&mut *source, tx))?;
    }
    files::write(to, files)?;
    change(&mut *backup, |tx| {
        tx.db.script("CREATE TABLE backup (made_at INTEGER NOT NULL)")?;
        tx.execute("INSERT INTO backup VALUES ($1)", params![now])?;
        contents(tx)
    })
}

/// Turns a copy of a backup into a database of this version, with firing held.
pub fn unpack(copy: &Path, now: Timestamp) -> Result<Unpacked> {
    let refused = |why| Error::invalid("file", why);
    let damaged = || refused("is damaged, or was not made by `rota backup`; try another");
    let mut db = open(copy).map_err(|_| damaged())?;
    let mut verdict = db.query("PRAGMA integrity_check(1)", &[]).map_err(|_| damaged())?;
    let verdict = verdict.first_mut().map(Row::take::<String>).transpose()?;
    if verdict.as_deref() != Some("ok") || !db.has_table("backup")? {
        return Err(damaged());
    }
    version(&mut *db, MIGRATIONS).map_err(|_| refused("is from a newer rota; upgrade rota"))?;
    let files = files::read(copy).map_err(|_| damaged())?;
    migrate(&mut *db, MIGRATIONS)?;
    change(&mut *db, |tx| {
        let contents = contents(tx)?;
        // Secrets belong in their own file, and not in the database's free pages.
        tx.db.script("PRAGMA secure_delete = ON; DROP TABLE backup; DROP TABLE backup_files")?;
        let is_of_a_cluster = tx.execute("DELETE FROM nodes", &[])? > 0;
        // A browser that was signed out since must stay so.
        tx.drop_web_credentials()?;
        tx.release(None, now)?;
        tx.put_drain(&Drain::after_restore(now))?;
        let detail = format!("the backup of {:.0}", contents.made_at);
        tx.put_audit(&AuditEntry { detail, ..AuditEntry::new("owner", "restore", now) })?;
        let sql = "SELECT run_id FROM runs WHERE finished_at IS NULL ORDER BY seq";
        Ok(Unpacked { contents, files, unfinished: tx.all(sql, &[], Row::take)?, is_of_a_cluster })
    })
}

/// With no write-ahead log, so that the one file is all of it.
fn open(path: &Path) -> Result<Box<dyn Connection>> {
    let mut db = Location::Sqlite(path.to_owned()).connect(Role::Writer)?.ok_or_else(bug)?;
    db.query("PRAGMA journal_mode = DELETE", &[])?;
    Ok(db)
}

fn change<T>(db: &mut dyn Connection, work: impl FnOnce(&mut Tx<'_>) -> Result<T>) -> Result<T> {
    db.begin()?;
    let outcome = work(&mut Tx::new(db, &mut Wakeups::default()))?;
    db.commit()?;
    Ok(outcome)
}

fn contents(tx: &mut Tx<'_>) -> Result<Contents> {
    Ok(Contents {
        made_at: tx.value("SELECT made_at FROM backup", &[])?.ok_or_else(bug)?,
        plans: tx.count("SELECT COUNT(*) FROM plans", &[])?,
        runs: tx.count("SELECT COUNT(*) FROM runs", &[])?,
    })
}

/// A table, as the SQLite side has it. So no table or column can be forgotten.
struct Table {
    name: String,
    width: usize,
    columns: String,
}

impl Table {
    fn all(sqlite: &mut Tx<'_>) -> Result<Vec<Self>> {
        let sql = "SELECT m.name, COUNT(*), GROUP_CONCAT(c.name)
                   FROM sqlite_master m, pragma_table_info(m.name) c
                   WHERE m.type = 'table' AND m.name NOT LIKE 'sqlite%' AND m.name <> 'rota_schema'
                   GROUP BY m.name";
        sqlite.all(sql, &[], |row| {
            Ok(Self { name: row.take()?, width: row.take()?, columns: row.take()? })
        })
    }

    /// Inserts the columns of `row` that have not been taken.
    fn insert(&self, target: &mut Tx<'_>, row: &mut Row) -> Result<()> {
        let Self { name, width, columns } = self;
        let places: Vec<_> = (1..=*width).map(|place| format!("${place}")).collect();
        let values = places.iter().map(|_| row.take()).collect::<Result<Vec<Value>>>()?;
        let sql = format!("INSERT INTO {name} ({columns}) VALUES ({})", places.join(", "));
        target.execute(&sql, &values).map(drop)
    }
}

impl FromColumn for Value {
    fn from_column(value: Value) -> Option<Self> {
        Some(value)
    }
}

fn copy_from_postgres(postgres: &mut dyn Connection, backup: &mut Tx<'_>) -> Result<()> {
    for table in Table::all(backup)? {
        let Table { name, columns, .. } = &table;
        postgres.script(&format!("DECLARE of_{name} CURSOR FOR SELECT {columns} FROM {name}"))?;
        let fetch = format!("FETCH {PAGE} FROM of_{name}");
        while let Some(mut rows) = Some(postgres.query(&fetch, &[])?).filter(|it| !it.is_empty()) {
            rows.iter_mut().try_for_each(|row| table.insert(backup, row))?;
        }
    }
    Ok(())
}
