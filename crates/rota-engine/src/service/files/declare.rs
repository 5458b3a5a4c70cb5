//! Brings declared plans into line with their files.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use rota_api::{Code, Error, Result};
use rota_core::catalog::{Catalog, DEFAULT_PROJECT};
use rota_core::define::Defined;
use rota_core::digest;
use rota_core::file::{Declaration, Declared, Fault, Folder, Found, PlanFile};
use rota_core::plan::Suspension;
use rota_core::rights::Actor;
use rota_store::Tx;
use serde_json::json;

use super::{judge, leaders_first, save};
use crate::Engine;
use crate::service::{Call, Scene, leaders};

/// Whoever reads this node's files.
#[async_trait]
pub trait Watcher: Send + Sync {
    /// Returns once every change so far has been given to [`Engine::declare`].
    async fn catch_up(&self);
}

/// A file, and what is remembered of it.
struct Entry<'a> {
    node: &'a str,
    folder: &'a Folder,
    found: &'a Found,
    declaration: Declaration,
}

impl Engine {
    /// Has `watcher` look at the files again before any slot fires.
    pub fn watched_by(&self, watcher: Weak<dyn Watcher>) {
        self.watcher.get_or_init(|| watcher);
    }

    pub(crate) async fn check_files(&self) {
        if let Some(watcher) = self.watcher.get().and_then(Weak::upgrade) {
            watcher.catch_up().await;
        }
    }

    /// Takes up all of a home's files in one commit. Returns the fault of each that is broken.
    pub async fn declare(&self, home: Declared) -> Result<Vec<String>> {
        let actor = Arc::new(Actor::owner(DEFAULT_PROJECT.into()));
        let mut call =
            Call { engine: self.clone(), setup: self.setup(), actor, deed: None, receipt: None };
        let home = Arc::new(home);
        let asked = home.clone();
        let known = call.query(move |tx, _| tx.declarations_of(&asked)).await?;
        if known.is_empty() && home.folders.iter().all(|folder| folder.files.is_empty()) {
            return Ok(Vec::new());
        }
        // Only a file that has changed is worth a question to its provider.
        let changed = changed(&home, known, &call.setup.catalog);
        let no_sandbox = call.prepare_files(&changed).await;
        let faults =
            call.write(None, move |tx, scene| declare(tx, scene, &home, no_sandbox.as_deref()));
        Ok(serde_json::from_value(faults.await?).unwrap_or_default())
    }
}

fn declare(
    tx: &mut Tx<'_>,
    scene: Scene<'_>,
    home: &Declared,
    no_sandbox: Option<&str>,
) -> Result<Vec<String>> {
    let (entries, gone) = pair(home, tx.declarations_of(home)?);
    for declaration in gone {
        let is_watched =
            home.folders.iter().any(|it| it.plugin_name() == declaration.plugin.as_deref());
        let why = if is_watched { Suspension::FileRemoved } else { Suspension::PluginDisabled };
        if declaration.disarmed != Some(why) {
            tx.file_is_gone(declaration, why, scene.now)?;
        }
    }
    let mut faults = Vec::new();
    for (entry, error) in leaders_first(entries, |entry| entry.take(tx, scene, no_sandbox))? {
        let (fault, actor) = (entry.fault(error), entry.folder.actor(entry.found));
        faults.push(fault.message.clone());
        tx.file_is_broken(entry.located(), fault, (&actor, scene.catalog), scene.now)?;
    }
    Ok(faults)
}

fn changed<'a>(
    home: &'a Declared,
    known: Vec<Declaration>,
    catalog: &Catalog,
) -> Vec<&'a PlanFile> {
    let changed = pair(home, known).0.into_iter().filter(|entry| !entry.is_in_force(catalog));
    changed.filter_map(|entry| entry.found.plan.as_ref().ok()).collect()
}

/// Each file with its declaration, and the declarations that have no file.
fn pair(home: &Declared, known: Vec<Declaration>) -> (Vec<Entry<'_>>, Vec<Declaration>) {
    let Declared { node, folders, .. } = home;
    let mut known: BTreeMap<_, _> =
        known.into_iter().map(|it| ((it.plugin.clone(), it.name.clone()), it)).collect();
    let (mut entries, mut new) = (Vec::new(), Vec::new());
    for folder in folders {
        for found in &folder.files {
            match known.remove(&(folder.plugin_name().map(str::to_owned), found.name.clone())) {
                Some(declaration) => entries.push(Entry { node, folder, found, declaration }),
                None => new.push((folder, found)),
            }
        }
    }
    let mut gone: Vec<_> = known.into_values().collect();
    for (folder, found) in new {
        let (plugin, digest) = (folder.plugin_name(), found.plan.as_ref().map(PlanFile::digest));
        // A file that was only renamed keeps its plan.
        let renamed = gone
            .iter()
            .position(|old| old.plugin.as_deref() == plugin && digest.as_ref() == Ok(&old.digest));
        let declaration =
            renamed.map_or_else(|| Declaration::new(node, plugin), |at| gone.swap_remove(at));
        entries.push(Entry { node, folder, found, declaration });
    }
    (entries, gone)
}

impl Entry<'_> {
    fn is_in_force(&self, catalog: &Catalog) -> bool {
        let Declaration { basis, fault, disarmed, .. } = &self.declaration;
        let is_same = |file| self.folder.basis(file, catalog) == *basis;
        fault.is_none()
            && disarmed.is_none()
            && self.located() == self.declaration
            && self.found.plan.as_ref().is_ok_and(is_same)
    }

    fn located(&self) -> Declaration {
        let (name, path) = (self.found.name.clone(), self.found.path.clone());
        Declaration { node: self.node.to_owned(), name, path, ..self.declaration.clone() }
    }

    /// Makes the plan what the file says. A refusal has changed nothing.
    fn take(&self, tx: &mut Tx<'_>, scene: Scene<'_>, no_sandbox: Option<&str>) -> Result<()> {
        let file = self.found.plan.as_ref().map_err(|it| Error::new(Code::InvalidRequest, it))?;
        let stored = tx.plan(&self.declaration.plan_id)?;
        let is_orphan =
            stored.as_ref().is_some_and(|it| it.suspended == Some(Suspension::LeaderDeleted));
        if self.is_in_force(scene.catalog) && !is_orphan {
            return Ok(());
        }
        let actor = self.folder.actor(self.found);
        let scene = Scene { actor: &actor, ..scene };
        let timing_digest = file.timing_digest();
        let keeps_rule = timing_digest == self.declaration.timing_digest;
        let Defined { mut spec, warnings } =
            judge(tx, scene, file, (stored.as_ref(), keeps_rule), no_sandbox)?;
        leaders::tie(tx, scene, &mut spec, stored.as_ref())?;

        let declaration = Declaration {
            digest: file.digest(),
            timing_digest,
            basis: self.folder.basis(file, scene.catalog),
            off: !spec.enabled,
            ..self.located()
        };
        spec.enabled &= !declaration.paused;
        let twin = save(tx, scene, (&declaration.plan_id, stored), spec)?;
        tracing::info!(file = file.path, plan_id = %declaration.plan_id, "a plan file is in force");
        for warning in warnings.into_iter().chain(twin) {
            tracing::warn!(file = file.path, warning, "a plan file may not do what is meant");
        }
        tx.file_is_good(declaration, scene.now)
    }

    fn fault(&self, error: Error) -> Fault {
        let Ok(file) = &self.found.plan else {
            return Fault { key: digest::of_text(&error.message), message: error.message };
        };
        let fields: Vec<_> = error.fields.iter().map(|fault| &fault.field).collect();
        let key = digest::of_json(json!([file.digest(), fields]));
        Fault { key, message: file.place(self.folder.explain(error)).message }
    }
}
