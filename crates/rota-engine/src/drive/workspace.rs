//! Where a run works, and what its shell text may reach from there.

use std::path::{Path, PathBuf};

use rota_core::catalog::DEFAULT_PROJECT;
use rota_core::journal::Event;
use rota_core::plan::Permission;
use rota_core::ports::{Confinement, GitPaths, Job};
use rota_core::run::{Ending, Reason};

use super::{Driver, Halt};

const STATE_FILE: &str = "state";
const MAX_STATE_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub(super) struct Workspace {
    pub dir: PathBuf,
    git_paths: GitPaths,
}

fn unusable(reason: Reason, error: impl std::fmt::Display) -> Halt {
    Halt::Ends(Ending::failed(reason, format!("The run has no workspace: {error}")))
}

impl Driver {
    /// Made when first needed, since most agent runs touch no file.
    pub(super) async fn workspace(&mut self) -> Result<Workspace, Halt> {
        if let Some(workspace) = &self.workspace {
            return Ok(workspace.clone());
        }
        let (spec, catalog) = (&self.lease.spec, &self.setup.catalog);
        let dir = match self.project()?.dir {
            Some(dir) => tokio::fs::canonicalize(&dir).await.map_err(|error| {
                unusable(Reason::Configuration, format!("{}: {error}", dir.display()))
            })?,
            None => made(catalog.workspaces().join(DEFAULT_PROJECT)).await?,
        };
        // A link may have been pointed elsewhere since the plan was saved.
        if spec.permission < Permission::Full && catalog.exposes_a_home(&dir) {
            let error = "its project is or contains the user's home or rota's";
            return Err(unusable(Reason::Sandbox, error));
        }
        let workspace = match self.worktree() {
            Some(worktree) => {
                made(catalog.worktrees()).await?;
                let added =
                    self.bounded(self.engine.ports.sandbox.add_worktree(&dir, &worktree)).await?;
                let git_paths = added.map_err(|fault| unusable(Reason::Sandbox, fault))?;
                Workspace { dir: worktree, git_paths }
            }
            None => Workspace { dir, git_paths: GitPaths::default() },
        };
        Ok(self.workspace.insert(workspace).clone())
    }

    /// A rehearsal writes nothing, so it reads the project itself.
    fn worktree(&self) -> Option<PathBuf> {
        let path = self.setup.catalog.worktrees().join(self.lease.run_id.as_str());
        Some(path).filter(|_| self.lease.spec.policy.worktree && !self.row.run.rehearsal)
    }

    pub(super) async fn job(&mut self, script: &str, stdin: String) -> Result<Job, Halt> {
        let mut project = self.project()?;
        if let Some(why) = project.env_fault {
            return Err(Halt::Ends(Ending::failed(Reason::Configuration, why)));
        }
        let Workspace { dir, git_paths } = self.workspace().await?;
        let spec = &self.lease.spec;
        let writable = spec.permission > Permission::ReadOnly && !self.row.run.rehearsal;
        project.read_paths.extend(git_paths.read);
        project.write_paths.extend(git_paths.write);
        if !writable {
            project.read_paths.append(&mut project.write_paths);
        }
        let confinement = (spec.permission < Permission::Full).then_some(Confinement {
            writable,
            network: spec.policy.network,
            read_paths: project.read_paths,
            write_paths: project.write_paths,
        });
        let mut env = project.env;
        env.extend(self.briefing().variables());
        Ok(Job {
            script: script.into(),
            dir,
            env,
            stdin,
            confinement,
            limits: self.setup.catalog.limits,
        })
    }

    /// A folder for this run's copy of its precheck's state.
    fn state_dir(&self) -> PathBuf {
        self.setup.catalog.precheck_states().join(self.lease.run_id.as_str())
    }

    /// Gives a precheck a copy of its state, so that the original changes only with a success.
    pub(super) async fn lend_state(&self, job: &mut Job) -> Result<PathBuf, Halt> {
        let _ = tokio::fs::remove_dir_all(self.state_dir()).await;
        let dir = made(self.state_dir()).await?;
        let state = &self.recalled.memory.precheck_state;
        let written = self.engine.ports.sandbox.write_file(&dir, STATE_FILE, state).await;
        written.map_err(|fault| unusable(Reason::Sandbox, fault))?;
        job.env.insert("ROTA_STATE".into(), dir.join(STATE_FILE).to_string_lossy().into_owned());
        job.confinement
            .iter_mut()
            .for_each(|confinement| confinement.write_paths.push(dir.clone()));
        Ok(dir)
    }

    /// What the precheck left in its state file, if that is new.
    pub(super) async fn read_state(&self, dir: &Path) -> Result<Option<String>, Halt> {
        let read = self.engine.ports.sandbox.read_file(dir, STATE_FILE, 0, MAX_STATE_BYTES).await;
        let error = match read {
            Ok(part) if part.next_offset.is_none() => {
                return Ok(
                    Some(part.text).filter(|text| *text != self.recalled.memory.precheck_state)
                );
            }
            Ok(_) => format!("it is over {} MiB; keep a hash instead", MAX_STATE_BYTES >> 20),
            Err(fault) => fault.0,
        };
        let error = format!("The precheck's $ROTA_STATE cannot be kept: {error}");
        Err(Halt::Ends(Ending::failed(Reason::Precheck, error)))
    }

    /// Removes what the run needed only while it ran, and says where any work was kept.
    pub(super) async fn leave_workspace(&mut self) -> Result<(), Halt> {
        self.workspace = None;
        if self.lease.spec.policy.precheck.is_some() {
            let _ = tokio::fs::remove_dir_all(self.state_dir()).await;
        }
        let repository = self.project().ok().and_then(|project| project.dir);
        let (Some(worktree), Some(repository)) = (self.worktree(), repository) else {
            return Ok(());
        };
        if !tokio::fs::try_exists(&worktree).await.unwrap_or(false) {
            return Ok(());
        }
        let sandbox = &self.engine.ports.sandbox;
        if sandbox.remove_worktree_if_unchanged(&repository, &worktree).await == Ok(true) {
            return Ok(());
        }
        self.record(vec![Event::WorktreeKept { path: worktree.to_string_lossy().into_owned() }])
            .await
    }
}

async fn made(dir: PathBuf) -> Result<PathBuf, Halt> {
    match tokio::fs::create_dir_all(&dir).await {
        Ok(()) => Ok(dir),
        Err(error) => Err(unusable(Reason::Sandbox, format!("{}: {error}", dir.display()))),
    }
}
