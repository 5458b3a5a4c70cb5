//! The daemon's log: one JSON object to a line.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use rota_api::Result;
use rota_config::home::{self, cannot};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::layer::SubscriberExt;

/// The most that the log and its one predecessor each hold.
const MAX_BYTES: u64 = 8 << 20;

/// Sends the log to `file`, or else to standard error.
pub fn start(level: LevelFilter, file: Option<PathBuf>) -> Result<()> {
    let writer = match file {
        Some(path) => {
            let file =
                RotatingFile::open(path.clone(), MAX_BYTES).map_err(cannot("open", &path))?;
            BoxMakeWriter::new(Mutex::new(file))
        }
        None => BoxMakeWriter::new(io::stderr),
    };
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .log_internal_errors(false)
        .with_writer(writer);
    // Libraries log payloads and addresses, so only rota's own crates are logged.
    let ours = Targets::new().with_target("rota", level);
    _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(lines).with(ours),
    );
    std::panic::set_hook(Box::new(|panic| {
        // Its message may quote a prompt or an argument.
        tracing::error!(at = panic.location().map(ToString::to_string), "panicked");
    }));
    Ok(())
}

/// A file that moves aside to `NAME.1` when it is full.
struct RotatingFile {
    path: PathBuf,
    file: File,
    bytes: u64,
    max_bytes: u64,
}

impl RotatingFile {
    fn open(path: PathBuf, max_bytes: u64) -> io::Result<Self> {
        let file = home::private().append(true).open(&path)?;
        Ok(Self { bytes: file.metadata()?.len(), path, file, max_bytes })
    }
}

impl Write for RotatingFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.bytes + line.len() as u64 > self.max_bytes {
            // This fails if someone has deleted the log, and a new one is then all that is needed.
            _ = fs::rename(&self.path, self.path.with_added_extension("1"));
            *self = Self::open(self.path.clone(), self.max_bytes)?;
        }
        self.file.write_all(line)?;
        self.bytes += line.len() as u64;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_moves_aside_between_lines_even_across_restarts() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("daemon.log");
        for lines in [["a\n", "b\n", "c\n"], ["d\n", "e\n", "f\n"]] {
            let mut log = RotatingFile::open(path.clone(), 5).unwrap();
            lines.iter().for_each(|line| log.write_all(line.as_bytes()).unwrap());
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), "e\nf\n");
        assert_eq!(fs::read_to_string(dir.path().join("daemon.log.1")).unwrap(), "c\nd\n");
    }
}
