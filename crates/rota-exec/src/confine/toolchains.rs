//! What the programs on `PATH` need in order to run. Parts are named one by one, because
//! credentials lie beside them: `~/.cargo/credentials.toml`, `~/.local/share/keyrings`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::apple_tools::{self, DEVELOPER_FOLDERS};
use crate::Host;

const BESIDE_BIN: &[&str] =
    &["bin", "include", "lib", "lib64", "libexec", "pyvenv.cfg", "share", "ssl/cacert.pem"];
const BESIDE_LOCAL_BIN: &[&str] = &["lib", "share/uv/python"];
/// For pyenv, rbenv and nodenv.
const BESIDE_SHIMS: &[&str] =
    &["bin", "libexec", "nodenv.d", "plugins", "pyenv.d", "rbenv.d", "version", "versions"];
const IN_RUSTUP_HOME: &[&str] = &["settings.toml", "toolchains"];

/// What the programs must read, and their variables.
pub(super) type Toolchains = (Vec<PathBuf>, BTreeMap<String, String>);

/// What a search starts from. Each folder comes with the time of its last change, so that a job finds
/// the program that the job before it has installed.
#[derive(PartialEq)]
pub(super) struct Inputs {
    folders: Vec<(String, Option<SystemTime>)>,
    rustup_home: Option<PathBuf>,
}

impl Inputs {
    pub fn of(host: &Host) -> Self {
        let changed_at = |folder| fs::metadata(folder).and_then(|it| it.modified()).ok();
        let folders = host.path().split(':').map(|folder| (folder.into(), changed_at(folder)));
        Self { folders: folders.collect(), rustup_home: rustup_home(host) }
    }
}

/// `admit` gives the real path of anything that exists and is safe to grant.
pub(super) fn on_path(host: &Host, admit: impl Fn(&Path) -> Option<PathBuf>) -> Toolchains {
    let mut env = BTreeMap::from([("PATH".into(), host.path().into())]);
    let developer = DEVELOPER_FOLDERS.iter().filter_map(|folder| admit(folder.as_ref()));
    let mut read = Vec::from_iter(apple_tools::prefer_real(developer, &mut env));
    let mut folders: Vec<PathBuf> =
        host.path().split(':').filter_map(|f| admit(f.as_ref())).collect();
    // Installers such as pipx put a link on `PATH` and the program elsewhere.
    let linked: Vec<PathBuf> = folders.iter().flat_map(|f| linked_programs(f)).collect();
    read.extend(linked.iter().filter_map(|program| admit(program)));
    let homes = linked.iter().filter_map(|program| program.parent());
    folders.extend(homes.filter(|folder| folder.ends_with("bin")).filter_map(&admit));
    folders.sort();
    folders.dedup();

    for folder in folders {
        // The prefix of `~/bin` is the home, where `lib` and `share` are the user's own.
        if let Some(prefix) = folder.parent().and_then(&admit) {
            read.extend(beside(&folder).iter().filter_map(|name| admit(&prefix.join(name))));
        }
        if let Some(home) = rustup_home(host).filter(|_| folder.join("rustup").exists()) {
            read.extend(IN_RUSTUP_HOME.iter().filter_map(|name| admit(&home.join(name))));
            env.insert("RUSTUP_HOME".into(), home.display().to_string());
        }
        read.push(folder);
    }
    read.retain(|path| path.to_str().is_some());
    (read, env)
}

fn beside(folder: &Path) -> &'static [&'static str] {
    match folder {
        // The system's own grants cover these, and leave out any home within them.
        _ if folder.starts_with("/usr") => &[],
        _ if folder.ends_with(".local/bin") => BESIDE_LOCAL_BIN,
        _ if folder.ends_with("bin") => BESIDE_BIN,
        _ if folder.ends_with("shims") => BESIDE_SHIMS,
        _ => &[],
    }
}

/// The executable files outside `folder` to which its links lead.
fn linked_programs(folder: &Path) -> Vec<PathBuf> {
    // These hold thousands of programs, which all stay within the system.
    if ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].iter().any(|system| folder == Path::new(system)) {
        return Vec::new();
    }
    let is_program = |file: fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        .filter_map(|entry| entry.path().canonicalize().ok())
        .filter(|target| !target.starts_with(folder) && target.metadata().is_ok_and(is_program))
        .collect()
}

fn rustup_home(host: &Host) -> Option<PathBuf> {
    let named = host.env.get("RUSTUP_HOME").map(PathBuf::from);
    named.or_else(|| Some(host.user_home.as_ref()?.join(".rustup")))
}
