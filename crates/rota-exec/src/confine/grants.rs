//! Which paths a job may use. A kernel cannot hide a folder inside an allowed one, so nothing that
//! is granted may contain a home.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rota_core::access::protection::Protection;
use rota_core::ports::{Confinement, PrivateHome, SandboxFault, StartFault};
use serde::{Deserialize, Serialize};

use super::recent::RecentSearches;
use super::toolchains::Toolchains;
use super::{MountGuard, WriteLog, protection, system, toolchains};
use crate::Host;
use crate::shortage::cannot;

/// The only folders of rota's home that a job may be given. The rest would let it approve itself.
const WORK_FOLDERS: [&str; 3] = ["homes", "workspaces", "worktrees"];

/// The parts of those in which each plan or run has a folder of its own.
const PRIVATE_FOLDERS: [&str; 2] = ["homes", "workspaces/.runs"];

/// All that a job may do. Every path is absolute and free of symbolic links.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Grants {
    /// May be read and run.
    pub read: Vec<PathBuf>,
    /// May also be changed, without exception.
    pub write: Vec<PathBuf>,
    /// What else may be changed, and the exceptions there.
    pub protection: Protection,
    /// How mounts enforce `protection` on a system that has no broker. Without it, nothing there
    /// can be written on such a system.
    pub guard: Option<MountGuard>,
    /// The job's private folder, which is among `write`.
    pub temp: Option<PathBuf>,
    pub network: Egress,
    pub write_log: Option<WriteLog>,
    /// Whether it may read the command lines of processes that rota did not start.
    pub shows_command_lines: bool,
}

/// Where a job's connections may lead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Egress {
    #[default]
    Closed,
    /// Only to this loopback port.
    Proxy(u16),
    Open,
}

impl Grants {
    /// The grants, and the variables that toolchains need to find themselves under another `HOME`.
    /// A job in a container gets neither this machine's system nor its toolchains.
    pub fn resolve(
        host: &Host,
        workspace: &Path,
        temp: &Path,
        confinement: &Confinement,
        is_in_container: bool,
    ) -> Result<(Self, BTreeMap<String, String>), StartFault> {
        let homes =
            Homes { user: host.user_home.as_deref().map(real), rota: real(&host.rota_home) };
        let changeable: Vec<PathBuf> = std::iter::once(workspace)
            .chain(confinement.write_paths.iter().map(PathBuf::as_path))
            .chain(confinement.home.iter().map(|home| home.path.as_path()))
            .map(real)
            .collect();
        let own = real(workspace);
        let admit = |path: &Path, is_changeable: bool| {
            // The job may create a path in its workspace, such as a protected one that is named.
            let present = path.ancestors().find(|step| exists(step));
            let present = present.filter(|step| *step == path || real(step).starts_with(&own));
            homes.admit((path, present), is_changeable, &changeable).map_err(|why| {
                let path = path.display();
                SandboxFault(format!("cannot sandbox {path}: it {why}; name another path"))
            })
        };

        let mut grants =
            Self { write: vec![temp.to_owned()], temp: Some(temp.to_owned()), ..Self::default() };
        let mut roots = Vec::new();
        let workspace = admit(workspace, true)?;
        if confinement.writable { &mut roots } else { &mut grants.read }.push(workspace);
        for path in &confinement.write_paths {
            roots.push(admit(path, true)?);
        }
        for path in &confinement.append_paths {
            admit(path, true)?;
        }
        for path in &confinement.read_paths {
            match admit(path, false)? {
                // A grant on the whole would open the command lines of rota's own servers too.
                path if path.starts_with("/proc") => grants.shows_command_lines = true,
                path => grants.read.push(path),
            }
        }
        if let Some(PrivateHome { path, writable }) = &confinement.home {
            if *writable { &mut grants.write } else { &mut grants.read }.push(admit(path, true)?);
        }

        let unreadable = cannot("prepare the sandbox");
        grants.protection = protection(host, roots, confinement).map_err(&unreadable)?;
        if !grants.protection.roots.is_empty() && super::lacks_broker() {
            let home = confinement.home.as_ref().map(|home| real(&home.path));
            grants.guard = Some(MountGuard::new(&grants.protection, home).map_err(&unreadable)?);
        }
        if is_in_container {
            return Ok((grants, BTreeMap::new()));
        }
        let shared_temp = host.temp_root();
        let hidden = [Some(&homes.rota), homes.user.as_ref(), Some(&shared_temp)];
        let hidden = hidden.into_iter().flatten().cloned().collect();
        grants.read.extend(system::readable(hidden).map_err(unreadable)?);
        let (toolchains, env) = trusted_toolchains(host, homes, changeable, shared_temp)?;
        grants.read.extend(toolchains);
        grants.read.sort();
        grants.read.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok((grants, env))
    }

    /// Lifts the protection, for rota's own git calls, which make and remove worktrees.
    pub fn unprotected(mut self) -> Self {
        self.write.extend(std::mem::take(&mut self.protection).roots);
        self.guard = None;
        self
    }
}

/// What a run can change must not decide what the next run may read. The private folders of all plans and
/// runs count as changeable, so that jobs which differ only in those can share a search.
fn trusted_toolchains(
    host: &Host,
    homes: Homes,
    mut changeable: Vec<PathBuf>,
    shared_temp: PathBuf,
) -> Result<Toolchains, StartFault> {
    type Key = (Homes, Vec<PathBuf>, PathBuf, toolchains::Inputs);
    static RECENT: RecentSearches<Key, Toolchains> = RecentSearches::new();
    let private = PRIVATE_FOLDERS.map(|name| homes.rota.join(name));
    changeable.retain(|path| !is_beneath(path, &private));
    changeable.extend(private);
    RECENT.get_or((homes, changeable, shared_temp, toolchains::Inputs::of(host)), |key| {
        let (homes, changeable, shared_temp, _) = key;
        Ok(toolchains::on_path(host, |path| {
            let resolved = homes.admit((path, Some(path)), true, changeable).ok()?;
            let is_trusted = !path.ancestors().any(|step| is_beneath(&real(step), changeable));
            (is_trusted && !shared_temp.starts_with(&resolved)).then_some(resolved)
        }))
    })
}

#[derive(PartialEq)]
struct Homes {
    user: Option<PathBuf>,
    rota: PathBuf,
}

impl Homes {
    /// The real `path`, or why no job may have it. `present` is the part of it that must exist.
    fn admit(
        &self,
        (path, present): (&Path, Option<&Path>),
        is_changeable: bool,
        changeable: &[PathBuf],
    ) -> Result<PathBuf, &'static str> {
        if !path.is_absolute() {
            return Err("is not an absolute path");
        }
        let present = present.filter(|step| step.exists()).ok_or("does not exist")?;
        if leaves_by_link(present, changeable) {
            return Err("follows a link that a run could have changed");
        }
        let resolved = real(path);
        self.objection(&resolved, is_changeable).map_or(Ok(resolved), Err)
    }

    /// The user may choose to show a job their home, but not to let it work there.
    fn objection(&self, path: &Path, is_changeable: bool) -> Option<&'static str> {
        let is_work = WORK_FOLDERS.iter().any(|name| path.starts_with(self.rota.join(name)));
        if is_changeable && self.user.as_ref().is_some_and(|home| home.starts_with(path)) {
            Some("is or contains the user's home")
        } else if self.rota.starts_with(path) {
            Some("is or contains rota's home")
        } else if path.starts_with(&self.rota) && !is_work {
            Some("is in rota's home, and not under its `workspaces` or `worktrees`")
        } else {
            None
        }
    }
}

/// Whether a link that lies in one of `folders` takes `path` out of that folder.
/// `path` must exist, which rules out a loop of links.
fn leaves_by_link(path: &Path, folders: &[PathBuf]) -> bool {
    // Without this, a slash at the end would hide that the last step is a link.
    let path = path.components().as_path();
    path.ancestors().any(|step| {
        let (Ok(target), Some(parent)) = (step.read_link(), step.parent()) else { return false };
        let (from, to) = (real(parent), real(step));
        folders.iter().any(|folder| from.starts_with(folder) && !to.starts_with(folder))
            || leaves_by_link(&from.join(target), folders)
    })
}

fn is_beneath(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// A link counts, wherever it leads.
pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// `path` without symbolic links, as far as it exists.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real(parent).join(name),
        _ => path.to_owned(),
    })
}
