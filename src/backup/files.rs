//! The files that a backup holds besides the database, byte for byte.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

use rota_api::Result;
use rota_config::home::{self, Home, cannot};
use rota_store::backup::HomeFile;

/// These files, and what is in these folders.
const SAVED: [&str; 4] = ["config.toml", "secrets.json", "node", "plans"];

/// The files are held in memory together.
const MAX_MIB: u64 = 512;

pub fn gather(home: &Home) -> Result<Vec<HomeFile>> {
    let mut walk =
        Walk { home, files: Vec::new(), bytes_left: MAX_MIB << 20, ancestors: Vec::new() };
    SAVED.into_iter().try_for_each(|name| walk.add(name.into()))?;
    Ok(walk.files)
}

pub fn is_saved(name: &Path) -> bool {
    name.components().all(|part| matches!(part, Component::Normal(_)))
        && SAVED.iter().any(|saved| name.starts_with(saved))
}

/// Writes a file that does not exist yet, for its owner alone. If that fails, none is left.
pub fn create(path: &Path, HomeFile { bytes, is_executable, .. }: &HomeFile) -> Result<()> {
    let mode = if *is_executable { 0o700 } else { 0o600 };
    let created = home::private().mode(mode).create_new(true).open(path);
    let mut file = created.map_err(cannot("write", path))?;
    let written = file.write_all(bytes).and_then(|()| file.sync_all());
    written.map_err(cannot("write", path)).inspect_err(|_| _ = home::remove(path))
}

struct Walk<'a> {
    home: &'a Home,
    files: Vec<HomeFile>,
    /// How many more bytes may be read.
    bytes_left: u64,
    /// The device and inode of each folder that it is within, since links may form a loop.
    ancestors: Vec<(u64, u64)>,
}

impl Walk<'_> {
    fn add(&mut self, name: PathBuf) -> Result<()> {
        let path = self.home.dir().join(&name);
        let about = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            about => about.map_err(cannot("read", &path))?,
        };
        let id = (about.dev(), about.ino());
        if about.is_file() {
            self.add_file(name, &path, &about).map_err(cannot("back up", &path))?;
        } else if about.is_dir() && !name.ends_with(".git") && !self.ancestors.contains(&id) {
            self.ancestors.push(id);
            for entry in fs::read_dir(&path).map_err(cannot("read", &path))? {
                self.add(name.join(entry.map_err(cannot("read", &path))?.file_name()))?;
            }
            self.ancestors.pop();
        }
        Ok(())
    }

    fn add_file(&mut self, name: PathBuf, path: &Path, about: &Metadata) -> io::Result<()> {
        let mut bytes = Vec::new();
        File::open(path)?.take(self.bytes_left + 1).read_to_end(&mut bytes)?;
        self.bytes_left = self.bytes_left.checked_sub(bytes.len() as u64).ok_or_else(|| {
            io::Error::other(format!("plans/ holds over {MAX_MIB} MiB; move large files out of it"))
        })?;
        self.files.push(HomeFile { path: name, bytes, is_executable: about.mode() & 0o100 != 0 });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backup_can_write_only_the_files_that_one_holds() {
        for name in ["config.toml", "plans/a.md", "plans/team/b.md"] {
            assert!(is_saved(Path::new(name)), "{name}");
        }
        for name in ["", "/etc/passwd", "plans/../../.profile", "service.sh", "plansx"] {
            assert!(!is_saved(Path::new(name)), "{name}");
        }
    }
}
