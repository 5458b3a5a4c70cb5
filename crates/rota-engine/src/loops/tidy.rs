//! Removes what ended runs left on the disk. A driver does that for its own run, but a run can end
//! without one: cancelled while it waits, or written off after a crash.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use rota_core::catalog::Catalog;
use rota_core::error::Result;
use rota_core::id::RunId;
use rota_store::Tx;

use crate::Engine;
use crate::engine::Shutdown;

/// A sweep follows any change to a run, but no sooner than this after the last.
const PAUSE: Duration = Duration::from_secs(1);

pub(crate) async fn tidy(engine: &Engine, shutdown: &Shutdown) {
    let mut changes = engine.store.alarms().run_changes.subscribe();
    let mut settled = HashSet::new();
    let forever = async {
        loop {
            let swept = sweep(engine, &mut settled).await;
            tokio::time::sleep(PAUSE).await;
            if swept.is_ok() && changes.changed().await.is_err() {
                return;
            }
        }
    };
    shutdown.begun.run_until_cancelled(forever).await;
}

/// `settled` holds the runs whose worktrees stay for good, so that each is looked up only once.
async fn sweep(engine: &Engine, settled: &mut HashSet<RunId>) -> Result<()> {
    let catalog = &engine.setup().catalog;
    for (id, folder) in by_run(catalog.precheck_states()).await {
        let run = engine.store.read(move |tx| tx.run(&id)).await?;
        if run.is_none_or(|row| row.run.status.is_finished()) {
            _ = tokio::fs::remove_dir_all(folder).await;
        }
    }
    for (id, folder) in by_run(catalog.worktrees()).await {
        if !settled.contains(&id) && release(engine, catalog, &id, folder).await? {
            settled.insert(id);
        }
    }
    Ok(())
}

enum Owner {
    Run,
    /// It was kept for them, or rota no longer knows its run.
    Person,
    Nobody {
        project: String,
    },
}

fn owner(tx: &mut Tx<'_>, id: &RunId) -> Result<Owner> {
    Ok(match tx.run(id)? {
        Some(row) if !row.run.status.is_finished() => Owner::Run,
        Some(row) if !tx.has_kept_worktree(row.seq)? => {
            Owner::Nobody { project: tx.revision(&row.run.plan_id, row.run.plan_revision)?.project }
        }
        _ => Owner::Person,
    })
}

/// Removes a worktree that nobody needs. Returns whether it stays for good.
async fn release(engine: &Engine, catalog: &Catalog, id: &RunId, folder: PathBuf) -> Result<bool> {
    let (asked, id) = (id.clone(), id.clone());
    let project = match engine.store.read(move |tx| owner(tx, &asked)).await? {
        Owner::Run => return Ok(false),
        Owner::Person => return Ok(true),
        Owner::Nobody { project } => catalog.project(&project),
    };
    if let Some(repository) = project.and_then(|project| project.dir)
        && engine.ports.sandbox.remove_worktree_if_unchanged(&repository, &folder).await == Ok(true)
    {
        return Ok(false);
    }
    let path = folder.to_string_lossy().into_owned();
    engine.write(move |tx, now| tx.keep_worktree(&id, path, now)).await.map(|()| true)
}

/// The folders in `parent`, each of which is named for a run.
async fn by_run(parent: PathBuf) -> Vec<(RunId, PathBuf)> {
    let mut found = Vec::new();
    let Ok(mut entries) = tokio::fs::read_dir(parent).await else { return found };
    while let Ok(Some(entry)) = entries.next_entry().await {
        found.extend(entry.file_name().into_string().map(|name| (name.into(), entry.path())));
    }
    found
}
