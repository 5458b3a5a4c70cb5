//! Hides rota's home from a coding agent and from all that it starts.
//!
//! This takes a mount namespace. Landlock would forbid the mounts that an agent's own sandbox
//! makes, and could not open new files in the user's home while closing one folder there.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::Path;
use std::process::Command;

use rustix::fs::Mode;

use super::namespace::{self, Step, c_path};
use crate::confine::HiddenHome;

/// In a user namespace root's files seem to be nobody's, and `ssh` refuses to include settings of
/// such an owner. The agent gets copies of its own.
const SSH_INCLUDES: [&str; 2] = ["/etc/ssh/ssh_config.d", "/etc/crypto-policies/back-ends"];

pub(crate) fn hide_home(command: &mut Command, home: &HiddenHome) -> io::Result<()> {
    let mut steps = vec![Step::Cover(c_path(&home.path)?)];
    let mut made = BTreeSet::new();
    for inner in &home.visible {
        let path = home.path.join(inner);
        let folders: Vec<_> = inner.ancestors().skip(usize::from(!path.is_dir())).collect();
        for folder in folders.into_iter().rev().skip(1).filter(|folder| made.insert(*folder)) {
            steps.push(Step::MakeFolder(c_path(&home.path.join(folder))?, Mode::RWXU));
        }
        if !path.is_dir() {
            steps.push(Step::MakeFile(c_path(&path)?, Vec::new()));
        }
        steps.push(Step::Bind { from: c_path(inner)?, to: c_path(&path)? });
    }
    // A file that was written there would be thrown away.
    steps.push(Step::MakeReadOnly(c_path(&home.path)?));
    if namespace::needs_user_namespace() {
        for folder in SSH_INCLUDES {
            steps.extend(own_copies(Path::new(folder))?);
        }
    }
    steps.push(Step::ChangeFolder(c_path(command.get_current_dir().unwrap_or(Path::new("/")))?));
    namespace::enter_if_allowed(command, steps)
}

fn own_copies(folder: &Path) -> io::Result<Vec<Step>> {
    let Ok(entries) = fs::read_dir(folder) else { return Ok(Vec::new()) };
    let mut steps = vec![Step::Cover(c_path(folder)?)];
    for path in entries.flatten().map(|entry| entry.path()) {
        if let Ok(bytes) = fs::read(&path) {
            steps.push(Step::MakeFile(c_path(&path)?, bytes));
        }
    }
    steps.push(Step::MakeReadOnly(c_path(folder)?));
    Ok(steps)
}
