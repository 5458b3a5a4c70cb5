//! The [`Sandbox`] port, on this machine's processes and files.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use rota_core::ports::{FilePart, GitPaths, Job, Process, Sandbox, SandboxFault};

use crate::job::RunningJob;
use crate::{Host, Program, Server, confine, files, worktree};

/// Starts jobs and servers, each under a supervising process.
#[derive(Clone)]
pub struct Supervisor {
    host: Arc<Host>,
    has_confined: Arc<AtomicBool>,
}

impl Supervisor {
    /// Does no I/O.
    pub fn new(host: Host) -> Supervisor {
        Supervisor { host: Arc::new(host), has_confined: Arc::default() }
    }

    /// Starts an unconfined child with `PATH`, `HOME`, `USER`, the locale and `program.env`.
    pub async fn spawn_server(&self, program: &Program) -> Result<Server, SandboxFault> {
        Server::start(&self.host, program).await
    }
}

#[async_trait]
impl Sandbox for Supervisor {
    fn can_confine(&self) -> Result<(), SandboxFault> {
        // A trial takes a millisecond. Each job is confined afresh, or does not start.
        if !self.has_confined.load(Ordering::Relaxed) {
            confine::check()?;
            self.has_confined.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    async fn start(&self, job: Job) -> Result<Box<dyn Process>, SandboxFault> {
        Ok(Box::new(RunningJob::start(&self.host, job).await?))
    }

    async fn read_file(
        &self,
        workspace: &Path,
        path: &str,
        offset: u64,
        max_bytes: usize,
    ) -> Result<FilePart, SandboxFault> {
        let (workspace, path) = (workspace.to_owned(), path.to_owned());
        blocking(move || files::read(&workspace, &path, offset, max_bytes)).await
    }

    async fn write_file(
        &self,
        workspace: &Path,
        path: &str,
        text: &str,
    ) -> Result<(), SandboxFault> {
        let (workspace, path, text) = (workspace.to_owned(), path.to_owned(), text.to_owned());
        blocking(move || files::write(&workspace, &path, &text)).await
    }

    async fn list_files(
        &self,
        workspace: &Path,
        path: &str,
        max: usize,
    ) -> Result<Vec<String>, SandboxFault> {
        let (workspace, path) = (workspace.to_owned(), path.to_owned());
        blocking(move || files::list(&workspace, &path, max)).await
    }

    async fn add_worktree(&self, repository: &Path, path: &Path) -> Result<GitPaths, SandboxFault> {
        worktree::add(&self.host, repository, path).await
    }

    async fn remove_worktree_if_unchanged(
        &self,
        repository: &Path,
        path: &Path,
    ) -> Result<bool, SandboxFault> {
        worktree::remove_if_unchanged(&self.host, repository, path).await
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, SandboxFault> + Send + 'static,
) -> Result<T, SandboxFault> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|_| SandboxFault("a file operation was interrupted".into()))?
}
