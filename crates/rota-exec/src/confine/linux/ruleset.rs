//! The Landlock ruleset. Its first version is required; what later ones add is used where the
//! kernel has it, and covered by the seccomp filter where it does not.

use std::io;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope,
};
use rota_core::access::protection::Protection;
use rota_core::ports::StartFault;
use rustix::fs::{FileType, OFlags};
use rustix::io::Errno;

use super::caller::open_exactly;
use crate::confine::{Grants, unavailable};
use crate::shortage::{cannot, start_fault};

const NEWEST: ABI = ABI::V9;
pub(super) const DEVICES: [&str; 5] =
    ["/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"];

pub(super) fn required() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub(super) fn build(grants: &Grants) -> Result<RulesetCreated, StartFault> {
    let mut ruleset = required()
        .handle_access(AccessFs::from_all(ABI::V1))
        .map_err(|_| unavailable("it needs Linux 5.13 or later, with Landlock turned on"))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))
        .and_then(|ruleset| ruleset.scope(Scope::from_all(NEWEST)))
        .and_then(Ruleset::create)
        // The library's error does not give the system's away, which the failed call has just set.
        .map_err(|error| start_fault(&io::Error::last_os_error(), unavailable(error).0))?;

    let read = AccessFs::from_read(NEWEST);
    let write = AccessFs::from_all(NEWEST)
        & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::ResolveUnix);
    let device = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate;
    // The broker makes the changes in the protected folders, and opens the files in `/proc`.
    let Protection { roots, append_only, .. } = &grants.protection;
    let readable = grants.read.iter().chain(roots).chain(append_only);
    let rules = (readable.map(|path| (path.as_path(), read)))
        .chain([(Path::new("/proc"), AccessFs::ReadDir.into())])
        .chain(grants.write.iter().map(|path| (path.as_path(), write)))
        .chain(DEVICES.iter().map(|path| (Path::new(path), device)));
    for (path, access) in rules {
        allow(&mut ruleset, path, access)
            .map_err(cannot(format_args!("open {} for the sandbox", path.display())))?;
    }
    Ok(ruleset)
}

fn allow(ruleset: &mut RulesetCreated, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
    // The path had no link when it was checked, so one that is there now was swapped in.
    let file = match open_exactly(path, OFlags::PATH) {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => return Ok(()),
        opened => opened?,
    };
    let is_folder = FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode).is_dir();
    let access = if is_folder { access } else { access & AccessFs::from_file(NEWEST) };
    ruleset.add_rule(PathBeneath::new(file, access)).map(drop).map_err(io::Error::other)
}

pub(super) fn enter(ruleset: &RulesetCreated) -> io::Result<()> {
    match ruleset.try_clone()?.restrict_self() {
        Ok(status) if status.ruleset != RulesetStatus::NotEnforced => Ok(()),
        _ => Err(Errno::NOTSUP.into()),
    }
}
