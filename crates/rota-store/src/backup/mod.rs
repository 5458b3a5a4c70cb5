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
use crate::copy::Table;
use crate::migrate::{MIGRATIONS, migrate, version};
use crate::sql::{Database, Location, Role};
use crate::tx::bug;
use crate::{Tx, params};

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
        migrate(&mut *backup.db, migrations)?;
        source.begin()?;
        let mut source = Tx::new(source);
        change(&mut backup, |tx| {
            Table::all(tx)?.iter().try_for_each(|it| it.copy(&mut source, tx))
        })?;
    }
    files::write(to, files)?;
    change(&mut backup, |tx| {
        tx.db.script("CREATE TABLE backup (made_at INTEGER NOT NULL)")?;
        tx.execute("INSERT INTO backup VALUES ($1)", params![now])?;
        contents(tx)
    })
}

/// Turns a copy of a backup into a database of this version, with firing held.
pub fn unpack(copy: &Path, now: Timestamp) -> Result<Unpacked> {
    let refused = |why| Error::invalid("file", why);
    let damaged = || refused("is damaged, or was not made by `rota backup`; try another");
    let mut tx = open(copy).map_err(|_| damaged())?;
    let verdict = tx.value::<String>("PRAGMA integrity_check(1)", &[]).map_err(|_| damaged())?;
    if verdict.as_deref() != Some("ok") || !tx.db.has_table("backup")? {
        return Err(damaged());
    }
    version(&mut *tx.db, MIGRATIONS).map_err(|_| refused("is from a newer rota; upgrade rota"))?;
    let files = files::read(copy).map_err(|_| damaged())?;
    migrate(&mut *tx.db, MIGRATIONS)?;
    change(&mut tx, |tx| {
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
        Ok(Unpacked { contents, files, unfinished: tx.all(sql, &[])?, is_of_a_cluster })
    })
}

/// With no write-ahead log, so that the one file is all of it.
fn open(path: &Path) -> Result<Tx> {
    let mut db = Location::Sqlite(path.to_owned()).connect(Role::Writer)?.ok_or_else(bug)?;
    db.query("PRAGMA journal_mode = DELETE", &[])?;
    Ok(Tx::new(db))
}

fn change<T>(tx: &mut Tx, work: impl FnOnce(&mut Tx) -> Result<T>) -> Result<T> {
    tx.db.begin()?;
    let outcome = work(tx)?;
    tx.db.commit()?;
    Ok(outcome)
}

fn contents(tx: &mut Tx) -> Result<Contents> {
    Ok(Contents {
        made_at: tx.value("SELECT made_at FROM backup", &[])?.ok_or_else(bug)?,
        plans: tx.count("SELECT COUNT(*) FROM plans", &[])?,
        runs: tx.count("SELECT COUNT(*) FROM runs", &[])?,
    })
}
