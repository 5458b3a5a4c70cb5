//! What this process was started with, read once and passed down.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rota_api::{Code, Error, Result};
use rota_exec::{InstructionFiles, Supervisor};
use rota_schedule::Zone;

use crate::home::Home;

/// The first argument that makes rota's binary a job's supervisor.
pub const SUPERVISE: &str = "__supervise";

/// The one that makes it the MCP server of a run's agent.
pub const RUN_TOOLS: &str = "__run-tools";

/// The one that makes it turn a download into text.
pub const CONVERT: &str = "__convert";

/// Not `Debug`, because `env` holds keys.
#[derive(Clone)]
pub struct Host {
    pub env: BTreeMap<String, String>,
    /// With links resolved.
    pub user_home: Option<PathBuf>,
    pub home: Home,
    /// The daemon keeps these up to date as it reads the plan files.
    pub instruction_files: InstructionFiles,
}

impl Host {
    pub fn read() -> Result<Self> {
        #[expect(clippy::disallowed_methods, reason = "this is the home of the environment")]
        let all = Vec::from_iter(std::env::vars_os());
        // Left out like any other variable that is not text, it would select the default home.
        if all.iter().any(|(name, value)| name == "ROTA_HOME" && value.to_str().is_none()) {
            return Err(Error::invalid("ROTA_HOME", "is not UTF-8 text; choose another folder"));
        }
        let text = |(name, value): (OsString, OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Self::new(all.into_iter().filter_map(text).collect(), std::env::home_dir())
    }

    pub fn new(env: BTreeMap<String, String>, user_home: Option<PathBuf>) -> Result<Self> {
        let user_home = user_home.filter(|dir| dir.is_absolute()).map(|dir| resolved(&dir));
        let named = env.get("ROTA_HOME").filter(|dir| !dir.is_empty());
        let dir = expand(named.map_or("~/.rota", String::as_str), user_home.as_deref());
        let dir = dir.ok_or_else(|| {
            Error::new(Code::Unavailable, "HOME is not set; set ROTA_HOME to a folder for rota")
        })?;
        Ok(Self {
            env,
            user_home,
            home: Home::new(resolved(&dir)),
            instruction_files: InstructionFiles::default(),
        })
    }

    /// A variable's value. A blank one counts as not set.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Whether `program` is a file: at that path, or if it is a bare name, on `PATH`.
    pub fn finds(&self, program: &str) -> bool {
        if program.contains('/') {
            return Path::new(program).is_file();
        }
        let mut dirs = std::env::split_paths(self.variable("PATH").unwrap_or_default());
        dirs.any(|dir| dir.join(program).is_file())
    }

    /// `path` with a leading `~` replaced. `None` if it has one and the user has no home.
    pub fn expand(&self, path: &str) -> Option<PathBuf> {
        expand(path, self.user_home.as_deref())
    }

    /// What starts processes on this machine.
    pub fn supervisor(&self) -> Result<Supervisor> {
        Ok(Supervisor::new(rota_exec::Host {
            supervisor: running_program()?,
            supervisor_args: vec![SUPERVISE.to_owned()],
            env: self.env.clone(),
            user_home: self.user_home.clone(),
            instruction_files: self.instruction_files.clone(),
            idle_supervisors: Default::default(),
            rota_home: self.home.dir().to_owned(),
        }))
    }

    /// `None` when the host's zone has no IANA name. A host that sets no zone at all keeps UTC.
    pub fn zone(&self) -> Option<Zone> {
        let unset = self.variable("TZ").is_none() && !Path::new("/etc/localtime").exists();
        let named = self.variable("TZ").and_then(|name| Zone::named(name).ok());
        named.or_else(Zone::of_host).or_else(|| unset.then(Zone::utc))
    }
}

/// The path of this binary, for starting it again.
pub fn executable() -> Result<PathBuf> {
    std::env::current_exe().map_err(|error| {
        Error::new(Code::Unavailable, format!("cannot find rota's own program: {error}"))
    })
}

/// The program that this process runs, for starting it again while the process lives. On Linux it
/// stays within reach, and stays the same version, after an upgrade has removed or replaced its file.
pub fn running_program() -> Result<PathBuf> {
    let link = PathBuf::from(format!("/proc/{}/exe", std::process::id()));
    if link.is_symlink() { Ok(link) } else { executable() }
}

/// Whether a project is given as a folder, rather than by its name.
pub fn is_path(project: &str) -> bool {
    project.contains('/') || [".", "..", "~"].contains(&project)
}

/// An absolute path, with links resolved as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let through = |start: &Path| {
        let rest = path.strip_prefix(start).ok()?;
        Some(start.canonicalize().ok()?.components().chain(rest.components()).collect())
    };
    path.ancestors().find_map(through).unwrap_or(path.clone())
}

fn expand(path: &str, user_home: Option<&Path>) -> Option<PathBuf> {
    match Path::new(path).strip_prefix("~") {
        Ok(rest) => Some(user_home?.components().chain(rest.components()).collect()),
        Err(_) => Some(path.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_leading_tilde_names_the_home() {
        let expanded = |path| expand(path, Some(Path::new("/home/ada"))).unwrap().into_os_string();
        assert_eq!(expanded("~"), "/home/ada");
        assert_eq!(expanded("~/src"), "/home/ada/src");
        assert_eq!(expanded("~bob/src"), "~bob/src");
        assert_eq!(expanded("/srv/~"), "/srv/~");
        assert_eq!(expand("~/src", None), None);
    }

    #[test]
    fn a_link_is_resolved_above_a_folder_that_does_not_exist_yet() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("real")).unwrap();
        std::os::unix::fs::symlink("real", root.join("link")).unwrap();
        assert_eq!(resolved(&root.join("link/new/deep")), root.join("real/new/deep"));
    }
}
