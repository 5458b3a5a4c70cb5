//! A `/dev/shm` of the job's own. POSIX semaphores live there, and with them Python's
//! `multiprocessing`, but the system's holds other programs' memory and stays closed.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::caller::SHARED_MEMORY;
use super::namespace::{self, Step, c_path};
use crate::confine::Grants;

/// Shows `command` its private folder at `/dev/shm`. Without a mount namespace the job is only
/// confined more tightly.
pub(super) fn provide(command: &mut Command, grants: &Grants) -> io::Result<()> {
    let Some((temp, place)) = source_and_place(grants) else { return Ok(()) };
    let bind = Step::Bind { from: c_path(temp)?, to: c_path(&place)? };
    namespace::enter_if_allowed(command, vec![bind])
}

/// What to mount and where, unless the mount would hide what the job was given.
pub(super) fn source_and_place(grants: &Grants) -> Option<(&Path, PathBuf)> {
    let (temp, place) = (grants.temp.as_ref()?, Path::new(SHARED_MEMORY).canonicalize().ok()?);
    let mut given = grants.read.iter().chain(&grants.write).chain(&grants.protection.roots);
    (!given.any(|path| path.starts_with(&place))).then_some((temp, place))
}
