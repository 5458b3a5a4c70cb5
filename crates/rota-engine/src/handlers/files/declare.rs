//! Brings declared plans into line with their files.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use rota_api::{Code, Error, Result};
use rota_core::access::rights::Actor;
use rota_core::base::{PlanId, digest};
use rota_core::define::Defined;
use rota_core::define::file::{Declaration, Declared, Fault, Folder, Found, PlanFile};
use rota_core::lifecycle;
use rota_core::plan::{PlanSpec, RunAs, Suspension};
use rota_core::settings::{DEFAULT_PROJECT, Settings};
use rota_store::load;
use serde_json::json;

use super::{define_file, is_about_upstream, save, upstream_first};
use crate::handlers::{ActiveRequest, RequestContext, damage, dependencies};
use crate::{Engine, Setup, Watcher, commands};

/// The configuration, with the models that providers have listed.
#[derive(Clone)]
pub struct ModelLists(Arc<Setup>);

#[derive(Default)]
pub struct FileReport {
    /// The fault of each file that is broken.
    pub faults: Vec<String>,
    pub awaiting: Vec<AwaitingModels>,
    /// The file from which each declared plan last took its instructions.
    pub instruction_files: Vec<String>,
}

/// A plan whose file cannot be validated until its provider has listed its models.
pub struct AwaitingModels {
    pub plan_id: PlanId,
    pub name: String,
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

    /// Asks providers for the models that the changed files may name. A silent one takes seconds.
    pub async fn list_models(&self, home: Arc<Declared>) -> ModelLists {
        let (mut request, asked) = (self.request_for_files(self.setup()), home.clone());
        // If the store fails, `declare` says so.
        let known = request.read(move |cx| cx.tx.declarations_of(&asked)).await.unwrap_or_default();
        let changed = changed(&home, known, &request.setup.settings);
        request.prepare_for(changed).await;
        ModelLists(request.setup)
    }

    /// Takes up all of a home's files in one commit, and waits for no provider. Without `lists`, a
    /// file whose choice of model must be checked is left as it was.
    pub async fn declare(
        &self,
        home: Arc<Declared>,
        lists: Option<ModelLists>,
    ) -> Result<FileReport> {
        let has_lists = lists.is_some();
        let mut request =
            self.request_for_files(lists.map_or_else(|| self.setup(), |lists| lists.0));
        let asked = home.clone();
        let known = request.read(move |cx| cx.tx.declarations_of(&asked)).await?;
        if known.is_empty() && home.folders.iter().all(|folder| folder.files.is_empty()) {
            return Ok(FileReport::default());
        }
        request.prepare(&[], true).await;
        self.write(move |tx, now| declare(&mut request.context(tx, now), &home, has_lists)).await
    }

    fn request_for_files(&self, setup: Arc<Setup>) -> ActiveRequest {
        ActiveRequest::new(self, setup, Actor::owner(DEFAULT_PROJECT.into()))
    }
}

fn declare(cx: &mut RequestContext, home: &Declared, has_lists: bool) -> Result<FileReport> {
    let (entries, gone) = pair(home, cx.tx.declarations_of(home)?);
    for declaration in gone {
        let is_watched =
            home.folders.iter().any(|it| it.plugin_name() == declaration.plugin.as_deref());
        let why = if is_watched { Suspension::FileRemoved } else { Suspension::PluginDisabled };
        if declaration.disarmed != Some(why) && !cx.tx.is_plan_damaged(&declaration.plan_id)? {
            tracing::info!(file = declaration.path, %why, "a plan file is no longer in force");
            let facts = load::file(cx.tx, declaration)?;
            commands::commit(cx.tx, lifecycle::file_is_gone(facts, why, cx.now))?;
        }
    }
    let mut report = FileReport::default();
    for (entry, error) in upstream_first(entries, |entry| entry.accept(cx, has_lists))? {
        let plan_id = entry.declaration.plan_id.clone();
        if cx.tx.is_plan_damaged(&plan_id)? {
            report.faults.push(format!("{}: {}", entry.found.path, damage::advice(&plan_id)));
        } else if let Ok(file) = &entry.found.plan
            && !has_lists
            && lists_may_fix(file, &error)
        {
            report.awaiting.push(AwaitingModels { plan_id, name: file.name().into() });
        } else {
            let (fault, actor) = (entry.fault(error), entry.folder.actor(entry.found));
            report.faults.push(fault.message.clone());
            if entry.declaration.fault.as_ref().is_none_or(|known| known.key != fault.key) {
                tracing::warn!(
                    file = entry.found.path,
                    fault = fault.message,
                    "a plan file is broken"
                );
            }
            let facts = load::file(cx.tx, entry.located())?;
            let changes = lifecycle::file_is_broken(facts, fault, (&actor, cx.settings), cx.now);
            commands::commit(cx.tx, changes)?;
        }
    }
    report
        .instruction_files
        .extend(cx.tx.declarations_of(home)?.into_iter().filter_map(|it| it.instructions_file));
    Ok(report)
}

/// A plan's upstream may be in a file that itself waits for the lists.
fn lists_may_fix(file: &PlanFile, error: &Error) -> bool {
    error.code != Code::PermissionDenied
        && (file.patch().may_choose_model(true) || is_about_upstream(error))
}

fn changed<'a>(
    home: &'a Declared,
    known: Vec<Declaration>,
    settings: &Settings,
) -> Vec<&'a PlanFile> {
    let changed = pair(home, known).0.into_iter().filter(|entry| !entry.is_in_force(settings));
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
    fn is_in_force(&self, settings: &Settings) -> bool {
        let Declaration { basis, fault, disarmed, .. } = &self.declaration;
        let is_same = |file: &PlanFile| {
            self.folder.basis(file, settings) == *basis
                && file.instructions_file == self.declaration.instructions_file
        };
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
    fn accept(&self, cx: &mut RequestContext, has_lists: bool) -> Result<()> {
        let file = self.found.plan.as_ref().map_err(|it| Error::new(Code::InvalidRequest, it))?;
        let stored = cx.tx.plan(&self.declaration.plan_id)?;
        let has_lost_upstream =
            stored.as_ref().is_some_and(|it| it.suspended == Some(Suspension::UpstreamDeleted));
        if self.is_in_force(cx.settings) && !has_lost_upstream {
            return Ok(());
        }
        let actor = self.folder.actor(self.found);
        let cx = &mut cx.acting_as(&actor);
        let timing_digest = file.timing_digest();
        let keeps_rule = timing_digest == self.declaration.timing_digest;
        let Defined { mut spec, warnings } = define_file(cx, file, (stored.as_ref(), keeps_rule))?;
        let keeps_models = |old: &PlanSpec| {
            (old.run_as(), old.model(), &old.policy.fallbacks)
                == (spec.run_as(), spec.model(), &spec.policy.fallbacks)
        };
        if !has_lists
            && spec.run_as() == RunAs::Agent
            && !stored.as_ref().is_some_and(|plan| keeps_models(&plan.spec))
        {
            return Err(Error::new(Code::Timeout, "its provider has not listed its models yet"));
        }
        dependencies::link(cx, &mut spec, stored.as_ref())?;

        let declaration = Declaration {
            digest: file.digest(),
            timing_digest,
            basis: self.folder.basis(file, cx.settings),
            instructions_file: file.instructions_file.clone(),
            off: !spec.enabled,
            ..self.located()
        };
        spec.enabled &= !declaration.paused;
        let duplicate = save(cx, (&declaration.plan_id, stored), spec)?;
        tracing::info!(file = file.path, plan_id = %declaration.plan_id, "a plan file is in force");
        for warning in warnings.into_iter().chain(duplicate) {
            tracing::warn!(file = file.path, warning, "a plan file may not do what is meant");
        }
        let facts = load::file(cx.tx, declaration)?;
        commands::commit(cx.tx, lifecycle::file_is_good(facts, cx.now))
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
