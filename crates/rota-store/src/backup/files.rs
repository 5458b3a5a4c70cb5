//! The home's files within a backup. Names and contents are bytes, for which the store's own SQL has
//! no type, so this speaks to SQLite directly.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::sql::{StoreError, explain};

pub struct HomeFile {
    /// Within the home.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

pub(super) fn write(backup: &Path, files: &[HomeFile]) -> Result<(), StoreError> {
    let write = || {
        let mut db = Connection::open(backup)?;
        let tx = db.transaction()?;
        tx.execute_batch(
            "CREATE TABLE backup_files (path BLOB NOT NULL PRIMARY KEY, bytes BLOB NOT NULL,
               is_executable INTEGER NOT NULL)",
        )?;
        for HomeFile { path, bytes, is_executable } in files {
            let row = (path.as_os_str().as_bytes(), bytes, is_executable);
            tx.execute("INSERT INTO backup_files VALUES (?1, ?2, ?3)", row)?;
        }
        tx.commit()
    };
    write().map_err(|error| explain(backup, &error))
}

/// A backup of schema 1 holds only the first two columns, as text.
pub(super) fn read(backup: &Path) -> rusqlite::Result<Vec<HomeFile>> {
    let db = Connection::open(backup)?;
    let mut select = db.prepare("SELECT * FROM backup_files")?;
    let has_modes = select.column_count() > 2;
    let files = select.query_map([], |row| {
        Ok(HomeFile {
            path: OsString::from_vec(row.get_ref(0)?.as_bytes()?.to_vec()).into(),
            bytes: row.get_ref(1)?.as_bytes()?.to_vec(),
            is_executable: has_modes && row.get(2)?,
        })
    })?;
    files.collect()
}
