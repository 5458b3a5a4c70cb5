//! What the sandbox needs to know of this machine, and the part of it that a child may see.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rustix::process::geteuid;

use crate::supervisor_process::IdleSupervisors;

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// For a daemon that was started without `USER`. A user with no entry, as in many containers, goes
/// by number.
static USER_NAME: LazyLock<String> =
    LazyLock::new(|| whoami::username().unwrap_or_else(|_| geteuid().as_raw().to_string()));

/// This machine, as the daemon found it.
#[derive(Clone)]
pub struct Host {
    /// A program that calls [`supervise`](crate::supervise) when given `supervisor_args`.
    pub supervisor: PathBuf,
    pub supervisor_args: Vec<String>,
    /// The daemon's environment. A job gets only `PATH`, the locale, `USER` and (unconfined) `HOME`.
    pub env: BTreeMap<String, String>,
    pub user_home: Option<PathBuf>,
    pub rota_home: PathBuf,
    pub instruction_files: InstructionFiles,
    pub idle_supervisors: IdleSupervisors,
}

/// The files from which declared plans take their instructions, which are protected from jobs.
/// Clones share one list, so a job starts with the latest.
#[derive(Clone, Default)]
pub struct InstructionFiles(Arc<Mutex<BTreeSet<PathBuf>>>);

impl InstructionFiles {
    pub fn add(&self, paths: Vec<PathBuf>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(paths);
    }

    pub fn replace(&self, paths: impl Iterator<Item = PathBuf>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = paths.collect();
    }

    pub(crate) fn paths(&self) -> BTreeSet<PathBuf> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Host {
    pub(crate) fn path(&self) -> &str {
        self.env.get("PATH").map_or(DEFAULT_PATH, String::as_str)
    }

    /// Whether Gemini CLI might load a `.env` from `folder`: the user has that program, and the folder
    /// is theirs. In rota's own folders, rota decides what it trusts.
    pub(crate) fn protects_env_files(&self, folder: &Path) -> bool {
        let folders = self.path().split(':').map(PathBuf::from).filter(|dir| dir.is_absolute());
        let settings = self.user_home.iter().map(|home| home.join(".gemini"));
        settings.chain(folders.map(|dir| dir.join("gemini"))).any(|path| path.exists())
            && !folder.starts_with(self.rota_home.canonicalize().unwrap_or(self.rota_home.clone()))
    }

    /// `PATH`, the locale and the user's name.
    pub(crate) fn clean_env(&self) -> BTreeMap<String, String> {
        let is_locale = |name: &str| matches!(name, "LANG" | "LANGUAGE") || name.starts_with("LC_");
        let mut env = self.env.clone();
        env.retain(|name, _| is_locale(name));
        env.insert("PATH".into(), self.path().into());
        env.extend(self.user_name());
        env
    }

    /// All that a container takes from the daemon. Its `PATH` and its locale are the image's.
    pub(crate) fn user_name(&self) -> BTreeMap<String, String> {
        let user = self.env.get("USER").unwrap_or_else(|| &USER_NAME);
        ["USER", "LOGNAME"].map(|name| (name.into(), user.into())).into()
    }

    /// A path for the private folder of one job.
    pub(crate) fn new_temp(&self) -> PathBuf {
        self.temp_root().join(format!("rota-{}", rota_core::base::random::text::<16>()))
    }

    /// The clean environment, and the user's home.
    pub(crate) fn user_env(&self) -> BTreeMap<String, String> {
        let mut env = self.clean_env();
        env.extend(self.user_home.iter().map(|home| ("HOME".into(), home.display().to_string())));
        env.extend(self.env.get("HOME").map(|home| ("HOME".into(), home.clone())));
        env
    }

    /// The shared temporary folder, in which each job gets a private one.
    pub(crate) fn temp_root(&self) -> PathBuf {
        let named = self.env.get("TMPDIR").map(PathBuf::from);
        let usable = named.filter(|dir| dir.is_absolute() && dir.is_dir());
        let root = usable.unwrap_or_else(|| "/tmp".into());
        root.canonicalize().unwrap_or(root)
    }
}
