//! A `/dev/shm` of the job's own. POSIX semaphores live there, and with them Python's
//! `multiprocessing`, but the system's holds other programs' memory and stays closed.

use std::io;
use std::path::Path;
use std::process::Command;

use super::caller::SHARED_MEMORY;
use super::namespace::{self, Step, c_path};
use crate::confine::Grants;

/// Shows `command` its private folder at `/dev/shm`. Without a mount namespace the job is only
/// confined more tightly.
pub(super) fn provide(command: &mut Command, grants: &Grants) -> io::Result<()> {
    let (Some(temp), Ok(place)) = (&grants.temp, Path::new(SHARED_MEMORY).canonicalize()) else {
        return Ok(());
    };
    // The mount would hide what the job was given.
    let mut given = grants.read.iter().chain(&grants.write).chain(&grants.protection.roots);
    if given.any(|path| path.starts_with(&place)) {
        return Ok(());
    }
    let bind = Step::Bind { from: c_path(temp)?, to: c_path(&place)? };
    namespace::enter_if_allowed(command, vec![bind])
}
