//! The file tools. Every path is resolved beneath an open handle on the workspace (on Linux by
//! `openat2`), so no `..`, absolute path or symbolic link leads out, whenever it was put there.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use cap_std::fs::{Dir, File, OpenOptions, OpenOptionsExt};
use rota_core::ports::{FilePart, SandboxFault};

use crate::output::whole_characters;

/// A smaller part might hold no whole character, and reading on would never advance.
const LONGEST_CHARACTER: usize = 4;
const NOT_REGULAR: &str = "it is not a regular file";

pub(crate) fn read(
    workspace: &Path,
    path: &str,
    offset: u64,
    max_bytes: usize,
) -> Result<FilePart, SandboxFault> {
    within(workspace, "read the file", |dir| {
        let mut file = open_regular(dir, path, OpenOptions::new().read(true))?;
        if offset > file.metadata()?.len() {
            return Err(io::Error::other("the offset is past its end"));
        }
        file.seek(SeekFrom::Start(offset))?;
        let max_bytes = max_bytes.max(LONGEST_CHARACTER);
        let mut bytes = Vec::new();
        file.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes)?;
        let more = bytes.len() > max_bytes;
        if more {
            bytes.truncate(whole_characters(&bytes[..max_bytes]));
        }
        if bytes.contains(&0) {
            return Err(io::Error::other("it is not text"));
        }
        Ok(FilePart {
            text: String::from_utf8_lossy(&bytes).into_owned(),
            next_offset: more.then(|| offset + bytes.len() as u64),
        })
    })
}

pub(crate) fn write(workspace: &Path, path: &str, text: &str) -> Result<(), SandboxFault> {
    within(workspace, "write the file", |dir| {
        let mut options = OpenOptions::new();
        options.write(true).create(true);
        let mut file = match (open_regular(dir, path, &mut options), Path::new(path).parent()) {
            (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
                dir.create_dir_all(parent)?;
                open_regular(dir, path, &mut options)?
            }
            (opened, _) => opened?,
        };
        file.set_len(0)?;
        file.write_all(text.as_bytes())?;
        // The journal is about to record that this write happened.
        file.sync_all()
    })
}

pub(crate) fn list(workspace: &Path, path: &str, max: usize) -> Result<Vec<String>, SandboxFault> {
    within(workspace, "list the folder", |dir| {
        let mut first = BTreeSet::new();
        for entry in dir.read_dir(if path.is_empty() { "." } else { path })? {
            let entry = entry?;
            let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
            first.insert(format!("{}{slash}", entry.file_name().display()));
            if first.len() > max {
                first.pop_last();
            }
        }
        Ok(first.into_iter().collect())
    })
}

/// Opens without blocking, since a FIFO would wait for its other end, and then checks what it got.
fn open_regular(dir: &Dir, path: &str, options: &mut OpenOptions) -> io::Result<File> {
    let file = dir.open_with(path, options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY))?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other(NOT_REGULAR)) }
}

fn within<T>(
    workspace: &Path,
    action: &str,
    act: impl FnOnce(&Dir) -> io::Result<T>,
) -> Result<T, SandboxFault> {
    let dir = Dir::open_ambient_dir(workspace, cap_std::ambient_authority())
        .map_err(|error| SandboxFault(format!("cannot open the workspace: {error}")))?;
    act(&dir).map_err(|error| SandboxFault(format!("cannot {action}: {}", cause(&error))))
}

/// Never repeats the path, which a model chose.
fn cause(error: &io::Error) -> String {
    match (error.kind(), error.raw_os_error()) {
        (ErrorKind::PermissionDenied, None) => {
            "the path leads out of the workspace; give a relative path inside it".into()
        }
        (ErrorKind::NotFound, _) => "it does not exist".into(),
        (ErrorKind::IsADirectory, _) | (_, Some(libc::ENXIO)) => NOT_REGULAR.into(),
        _ => error.to_string(),
    }
}
