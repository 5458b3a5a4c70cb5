//! What a coding agent still sees of rota's home.

use std::fs;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::real;
use crate::Program;
use crate::git_pointers::settings_folder;

#[derive(Serialize, Deserialize)]
pub(crate) struct HiddenHome {
    /// Absolute and free of symbolic links.
    pub path: PathBuf,
    /// Relative to `path`. Each exists, and none lies within another.
    pub visible: Vec<PathBuf>,
}

impl HiddenHome {
    /// The agent keeps its `folders` and their repositories, the daemon's socket, and whatever the
    /// owner named as its program or in its arguments or variables. `None` if there is no home to
    /// hide, or if it is also the user's, which holds the agent's login.
    pub fn for_agent(
        home: &Path,
        program: &Program,
        folders: &[PathBuf],
    ) -> io::Result<Option<Self>> {
        let path = real(home);
        if !path.is_dir() || program.env.get("HOME").is_some_and(|it| real(it.as_ref()) == path) {
            return Ok(None);
        }
        let mut needed = folders.to_vec();
        needed.extend(folders.iter().filter_map(|folder| settings_folder(folder)));
        let named = program.env.values().chain(&program.args).chain([&program.command]);
        needed.extend(named.map(PathBuf::from).filter(|it| it.is_absolute()));
        for entry in fs::read_dir(&path)? {
            let entry = entry?;
            if entry.file_type().is_ok_and(|kind| kind.is_socket()) {
                needed.push(entry.path());
            }
        }
        let inner = |it: &PathBuf| Some(it.canonicalize().ok()?.strip_prefix(&path).ok()?.into());
        let mut visible: Vec<PathBuf> = needed.iter().filter_map(inner).collect();
        visible.retain(|inner| !inner.as_os_str().is_empty());
        visible.sort();
        visible.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(Some(Self { path, visible }))
    }
}
