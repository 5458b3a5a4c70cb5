//! Undoes a git checkout that a protected file stopped halfway.
//!
//! Git holds `index.lock` while it updates a working tree, and replaces a file by deleting it and
//! creating it anew. The broker makes those changes, so it can note each. If it has to refuse one,
//! it takes the others back and keeps the new index from replacing the old one.
//!
//! `git apply` and `git clean` take no lock, so nothing marks their end. Their changes are taken back
//! at the first refusal, and they may then make no other.

use std::collections::HashMap;
use std::fs::{File, Permissions};
use std::io;
use std::mem::take;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rota_core::access::protection::Change;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::caller::{self, Entry};

const LOCK: &str = "index.lock";

/// Bounds the broker's memory. A checkout of more files than this is not undone.
const MAX_STEPS: u64 = 1 << 18;
/// A step may hold a descriptor, and the broker needs some for its other work.
const SPARE_DESCRIPTORS: u64 = 64;

/// The checkouts under way, by the thread that took each one's lock.
#[derive(Default)]
pub(super) struct Checkouts {
    by_thread: HashMap<u32, Checkout>,
    max_steps: usize,
}

#[derive(Default)]
pub(super) struct Checkout {
    lock: Option<PathBuf>,
    steps: Vec<Step>,
    is_refused: bool,
}

enum Step {
    Created(PathBuf),
    /// The handle keeps the contents, and leaves nothing behind if the supervisor is killed.
    Removed(PathBuf, OwnedFd),
}

impl Checkouts {
    pub fn note_created(&mut self, thread: u32, path: &Path) {
        if path.ends_with(LOCK) {
            self.begin(thread, Some(path.into()));
        } else {
            self.note(thread, path, Step::Created(path.into()));
        }
    }

    /// Calls `remove`, and keeps what it removed if that is part of a checkout.
    pub fn remove(
        &mut self,
        thread: u32,
        entry: &Entry,
        remove: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        self.begin_without_lock(thread, &entry.path);
        if self.updating(thread, &entry.path).is_none() {
            return remove();
        }
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let old = fs::openat(&entry.folder, &entry.name, flags, Mode::empty())?;
        remove()?;
        self.note(thread, &entry.path, Step::Removed(entry.path.clone(), old));
        Ok(())
    }

    /// Returns the checkout if it must be undone now.
    pub fn note_refused(&mut self, thread: u32, path: &Path) -> Option<Checkout> {
        self.begin_without_lock(thread, path);
        let checkout = self.updating(thread, path)?;
        checkout.is_refused = true;
        let is_unlocked = checkout.lock.is_none();
        is_unlocked.then(|| Checkout { steps: take(&mut checkout.steps), ..Checkout::default() })
    }

    /// Whether the thread's changes have been taken back, so that it may make no other.
    pub fn is_undone(&self, thread: u32) -> bool {
        self.by_thread
            .get(&thread)
            .is_some_and(|it| it.is_refused && it.lock.is_none() && is_git(thread))
    }

    pub fn is_refused(&self, thread: u32) -> bool {
        self.by_thread.get(&thread).is_some_and(|checkout| checkout.is_refused)
    }

    /// Ends the checkout whose lock is at `path`, if any, and returns it if it must be undone.
    pub fn release(&mut self, path: &Path) -> Option<Checkout> {
        let (_, checkout) =
            self.by_thread.extract_if(|_, it| it.lock.as_deref() == Some(path)).next()?;
        checkout.is_refused.then_some(checkout)
    }

    fn begin(&mut self, thread: u32, lock: Option<PathBuf>) {
        self.max_steps = raise_descriptor_limit();
        self.by_thread.retain(|thread, _| Path::new(&format!("/proc/{thread}")).exists());
        self.by_thread.insert(thread, Checkout { lock, steps: Vec::new(), is_refused: false });
    }

    fn begin_without_lock(&mut self, thread: u32, path: &Path) {
        if !self.by_thread.contains_key(&thread) && !is_in_a_repository(path) && is_git(thread) {
            self.begin(thread, None);
        }
    }

    fn note(&mut self, thread: u32, path: &Path, step: Step) {
        if self.by_thread.values().map(|it| it.steps.len()).sum::<usize>() >= self.max_steps {
            self.by_thread.remove(&thread);
        } else if let Some(checkout) = self.updating(thread, path) {
            checkout.steps.push(step);
        }
    }

    /// The thread's checkout, unless `path` is one of git's own files.
    fn updating(&mut self, thread: u32, path: &Path) -> Option<&mut Checkout> {
        let checkout = self.by_thread.get_mut(&thread)?;
        let is_gits = match &checkout.lock {
            Some(lock) => path.starts_with(lock.parent()?) || path.iter().any(|it| it == ".git"),
            None => is_in_a_repository(path),
        };
        (!is_gits).then_some(checkout)
    }
}

fn is_git(thread: u32) -> bool {
    std::fs::read(format!("/proc/{thread}/comm")).is_ok_and(|name| name == b"git\n")
}

/// Whether a path is in `.git`, or in a bare repository.
fn is_in_a_repository(path: &Path) -> bool {
    path.iter().any(|name| name.as_encoded_bytes().ends_with(b".git"))
}

impl Checkout {
    /// Any program can pose as git, so each step back is judged as a change of the job's own.
    /// Returns whether every step was taken back.
    pub fn undo(self, allows: impl Fn(&Path, Change) -> bool) -> bool {
        let allowed = |path: &Path, change| {
            let entry = Entry::at(path)?;
            io::Result::Ok(allows(&entry.path, change).then_some(entry).ok_or(Errno::ACCESS)?)
        };
        let undo = |step: Step| match step {
            Step::Created(path) => delete(&allowed(&path, Change::Remove)?),
            Step::Removed(path, old) => restore(&old, |change| allowed(&path, change)),
        };
        let failures = self.steps.into_iter().rev().map(undo).filter(Result::is_err);
        failures.count() == 0
    }
}

fn delete(Entry { folder, name, .. }: &Entry) -> io::Result<()> {
    let as_file = fs::unlinkat(folder, name, AtFlags::empty());
    Ok(as_file.or_else(|_| fs::unlinkat(folder, name, AtFlags::REMOVEDIR))?)
}

fn restore(old: &OwnedFd, place: impl Fn(Change) -> io::Result<Entry>) -> io::Result<()> {
    let raw_mode = fs::fstat(old)?.st_mode;
    let mode = Mode::from_raw_mode(raw_mode & 0o777);
    match FileType::from_raw_mode(raw_mode) {
        FileType::Directory => {
            let Entry { folder, name, .. } = place(Change::MakeFolder)?;
            Ok(fs::mkdirat(folder, name, mode)?)
        }
        FileType::Symlink => {
            let Entry { folder, name, .. } = place(Change::PlaceOther)?;
            Ok(fs::symlinkat(fs::readlinkat(old, "", [])?, folder, name)?)
        }
        FileType::RegularFile => {
            let Entry { folder, name, .. } = place(Change::Write)?;
            let mut from = File::open(caller::handle(old))?;
            let mut to = caller::create_new(&folder, &name, mode)?;
            io::copy(&mut from, &mut to)?;
            to.set_permissions(Permissions::from_mode(mode.bits()))?;
            to.set_modified(from.metadata()?.modified()?)
        }
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// Returns how many steps may be kept. The job has started by now, and so keeps its own limit.
fn raise_descriptor_limit() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(MAX_STEPS, |most| most.min(MAX_STEPS));
    let is_raised = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok();
    let limit = if is_raised { wanted } else { current.unwrap_or(wanted) };
    limit.saturating_sub(SPARE_DESCRIPTORS) as usize
}
