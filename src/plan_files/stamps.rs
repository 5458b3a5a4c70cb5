//! Noticing that files have changed, at the cost of one `stat` each.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

type Stamp = Option<(u64, u64, i64, i64)>;

/// Files and folders as they were just before they were read. A folder's stamp changes when a
/// file comes or goes, so nothing is listed until then.
#[derive(Default)]
pub struct Stamps(Vec<(PathBuf, Stamp)>);

impl Stamps {
    pub fn note(&mut self, path: &Path) {
        self.0.push((path.to_owned(), stamp(path)));
    }

    pub fn are_current(&self) -> bool {
        self.0.iter().all(|(path, noted)| stamp(path) == *noted)
    }
}

fn stamp(path: &Path) -> Stamp {
    let file = path.metadata().ok()?;
    Some((file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}
