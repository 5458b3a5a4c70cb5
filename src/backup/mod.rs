//! Backing a home up into one file, and restoring it from one.

mod files;

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rota_api::{Code, Error, Result};
use rota_config::Config;
use rota_config::home::{self, Home, cannot};
use rota_config::host::Host;
use rota_core::base::RunId;
use rota_store::Location;
use rota_store::backup::{self, Contents, HomeFile, Unpacked};
use serde::Serialize;

use crate::daemon::launch::Launcher;
use crate::daemon::{lock, node};
use crate::process::blocking;

#[derive(Serialize)]
pub struct Restored {
    #[serde(flatten)]
    pub contents: Contents,
    pub unfinished_run_ids: Vec<RunId>,
    /// The backup's files that the home lacked.
    pub files_written: Vec<String>,
    /// Those of which the home has another version, which stays.
    pub files_kept: Vec<String>,
    /// Where the database that was replaced is now.
    pub replaced: Option<String>,
    /// Whether that database's revocations, webhook secrets and spending were kept.
    pub carried_over: bool,
}

/// Writes a new file at `to`, or in it if it is a folder. Returns that file's path.
pub async fn make(host: &Host, to: Option<PathBuf>, now: Timestamp) -> Result<(PathBuf, Contents)> {
    let location = Config::load(host)?.location(host);
    let to = match to {
        Some(to) => to,
        None => make_folder(&host.home.dir().join("backups"))?,
    };
    let path = if to.is_dir() { to.join(format!("rota-{}.backup", stamp(now))) } else { to };
    if path.exists() {
        return Err(Error::invalid("file", "exists already; name a new one, or a folder"));
    }
    let files = files::gather(&host.home)?;
    let temporary = TempBackup::create(path.with_added_extension("partial"))?;
    let to = temporary.0.clone();
    let contents = blocking(move || backup::pack(&location, &to, &files, now)).await?;
    temporary.keep_as(&path)?;
    Ok((path, contents))
}

/// Leaves the daemon stopped and firing held. If it fails, the home's data is as it was.
pub async fn restore(host: &Host, from: &Path, replace: bool, now: Timestamp) -> Result<Restored> {
    let (launcher, home) = (Launcher::take(host).await?, &host.home);
    let temporary = TempBackup::create(home.database().with_extension("restoring"))?;
    let copy = || io::copy(&mut File::open(from)?, &mut home::private().open(&temporary.0)?);
    copy().map_err(cannot("copy", from))?;
    let path = temporary.0.clone();
    let Unpacked { contents, files, unfinished, is_of_a_cluster } =
        blocking(move || backup::unpack(&path, now)).await?;
    if !replace && (home.database().exists() || lock::holder(home).is_some()) {
        let message = "this home is in use; --replace stops its daemon and renames its database";
        return Err(Error::new(Code::InvalidRequest, message));
    }
    launcher.stop().await?;
    let _lock = lock::hold(home)?;
    let (old, new) = (home.database(), temporary.0.clone());
    let carried_over = blocking(move || backup::carry_over(&old, &new)).await?;

    let mut restored = Restored {
        contents,
        unfinished_run_ids: unfinished,
        files_written: Vec::new(),
        files_kept: Vec::new(),
        replaced: None,
        carried_over,
    };
    let mut written = Vec::new();
    let placing = async {
        // The configuration comes first, because it says where the database is.
        put_files(home, files, &mut restored, &mut written)?;
        put_database(host, temporary, is_of_a_cluster, now).await
    };
    let replaced = placing.await.inspect_err(|_| {
        written.iter().for_each(|path| _ = home::remove(path));
    })?;
    Ok(Restored { replaced: replaced.map(|path| path.display().to_string()), ..restored })
}

fn put_files(
    home: &Home,
    files: Vec<HomeFile>,
    restored: &mut Restored,
    written: &mut Vec<PathBuf>,
) -> Result<()> {
    for file in files {
        if !files::is_saved(&file.path) {
            return Err(Error::invalid("file", "holds a file that rota never backs up"));
        }
        let (path, name) = (home.dir().join(&file.path), file.path.display().to_string());
        if !path.exists() {
            make_folder(path.parent().unwrap_or(home.dir()))?;
            files::create(&path, &file)?;
            written.push(path);
            restored.files_written.push(name);
        } else if fs::read(&path).ok() != Some(file.bytes) {
            restored.files_kept.push(name);
        }
    }
    Ok(())
}

async fn put_database(
    host: &Host,
    temporary: TempBackup,
    is_of_a_cluster: bool,
    now: Timestamp,
) -> Result<Option<PathBuf>> {
    match Config::load(host)?.location(host) {
        Location::Postgres(url) => {
            let path = temporary.0.clone();
            let node = (!is_of_a_cluster).then(|| node::name(&host.home)).transpose()?;
            blocking(move || rota_store::transfer(&path, &url, node.as_deref())).await.map(|_| None)
        }
        Location::Sqlite(path) => {
            let aside = path.with_extension(format!("replaced-{}.db", stamp(now)));
            let had_one = path.exists();
            // A log that stayed would be played into the restored database.
            for suffix in ["", "-wal", "-shm"] {
                let [from, to] = [&path, &aside].map(|path| with_suffix(path, suffix));
                if from.exists() {
                    fs::rename(&from, to).map_err(cannot("move", &from))?;
                }
            }
            temporary.keep_as(&path)?;
            Ok(had_one.then_some(aside))
        }
    }
}

/// A private database file that is removed unless it is kept.
struct TempBackup(PathBuf);

impl TempBackup {
    fn create(path: PathBuf) -> Result<Self> {
        let temporary = Self(path);
        temporary.remove();
        home::private()
            .create_new(true)
            .open(&temporary.0)
            .map_err(cannot("write", &temporary.0))?;
        Ok(temporary)
    }

    fn keep_as(self, path: &Path) -> Result<()> {
        let keep = || {
            File::open(&self.0)?.sync_all()?;
            fs::rename(&self.0, path)?;
            File::open(std::path::absolute(path)?.with_file_name("."))?.sync_all()
        };
        keep().map_err(cannot("write", path))
    }

    fn remove(&self) {
        for suffix in ["", "-journal", "-wal", "-shm"] {
            _ = fs::remove_file(with_suffix(&self.0, suffix));
        }
    }
}

impl Drop for TempBackup {
    fn drop(&mut self) {
        self.remove();
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.to_owned();
    path.as_mut_os_string().push(suffix);
    path
}

fn make_folder(path: &Path) -> Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(cannot("create", path))?;
    Ok(path.to_owned())
}

fn stamp(now: Timestamp) -> String {
    now.strftime("%Y%m%dT%H%M%S%.3fZ").to_string()
}
