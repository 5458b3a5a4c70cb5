//! Noticing that files have changed, at the cost of one `stat` each.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

type Stamp = Option<(u64, u64, i64, i64)>;

/// Files and folders as they were just before they were read. A folder's stamp changes when a
/// file comes or goes, so nothing is listed until then.
#[derive(Default)]
pub struct Stamps {
    noted: Vec<(PathBuf, Stamp)>,
    /// Those of the files that hold a plan's instructions.
    pub instruction_files: Vec<PathBuf>,
}

impl Stamps {
    pub fn note(&mut self, path: &Path) {
        self.noted.push((path.to_owned(), stamp(path)));
    }

    pub fn note_instructions(&mut self, path: &Path) {
        self.note(path);
        self.instruction_files.push(path.to_owned());
    }

    pub fn are_current(&self) -> bool {
        self.noted.iter().all(|(path, noted)| stamp(path) == *noted)
    }
}

fn stamp(path: &Path) -> Stamp {
    let file = path.metadata().ok()?;
    Some((file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}
