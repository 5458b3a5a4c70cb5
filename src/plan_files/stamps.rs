//! Noticing that files have changed, at the cost of one `stat` each.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How long changed files must stay as they are before they are read. Shorter risks reading one
/// that is half written; longer delays the command that follows an edit.
const SETTLE_TIME: Duration = Duration::from_millis(100);
/// After this many waits, files that never stop changing are read as they are.
const MAX_SETTLE_WAITS: usize = 10;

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

/// Repeats `read` until the files that it noted stay as they are for a moment, since an editor that
/// saves may leave one missing or half written.
pub async fn settled<T>(read: impl Fn() -> T, stamps: impl Fn(&T) -> &Stamps) -> T {
    for _ in 0..MAX_SETTLE_WAITS {
        let found = read();
        tokio::time::sleep(SETTLE_TIME).await;
        if stamps(&found).are_current() {
            return found;
        }
    }
    read()
}

fn stamp(path: &Path) -> Stamp {
    let file = path.metadata().ok()?;
    Some((file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}
