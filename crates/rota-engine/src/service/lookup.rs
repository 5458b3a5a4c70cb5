//! Finds the plan, run or thread that a caller names.

use rota_api::{Code, Error, Result};
use rota_core::plan::Plan;
use rota_core::settings::Settings;
use rota_core::text::listed;
use rota_core::thread::Thread;
use rota_store::{RunRow, Tx};

/// A shorter prefix is too easily a mistyped name.
const SHORTEST_PREFIX: usize = 4;

/// How many of several matches are offered.
const CHOICES: usize = 6;

pub(super) fn plan(tx: &mut Tx<'_>, given: &str) -> Result<Plan> {
    let given = given.trim();
    if let Some(plan) = tx.plan(&given.to_owned().into())? {
        return Ok(plan);
    }
    let mut found = tx.plans_named(given, CHOICES)?;
    if let Some(prefix) = as_prefix(given) {
        let by_id = tx.plans_with_prefix(&prefix, CHOICES)?;
        found.retain(|named| by_id.iter().all(|plan| plan.id != named.id));
        found.extend(by_id);
    }
    the_one(found, "plan", |plan| plan.id.short())
}

pub(super) fn run(tx: &mut Tx<'_>, given: &str) -> Result<RunRow> {
    let found = as_prefix(given).map(|prefix| tx.runs_with_prefix(&prefix, CHOICES)).transpose()?;
    the_one(found.unwrap_or_default(), "run", |row| row.run.run_id.as_str())
}

/// By its own id, or by that of a run in it.
pub(super) fn thread(tx: &mut Tx<'_>, given: &str) -> Result<Thread> {
    let Some(prefix) = as_prefix(given) else { return Err(missing("thread")) };
    let mut found = tx.threads_with_prefix(&prefix, CHOICES)?;
    if found.is_empty() {
        for id in
            tx.runs_with_prefix(&prefix, CHOICES)?.into_iter().filter_map(|row| row.run.thread_id)
        {
            found.extend(tx.thread(&id)?);
        }
    }
    the_one(found, "thread", |thread| thread.id.as_str())
}

pub(super) fn check_project(settings: &Settings, given: Option<&str>) -> Result<()> {
    if given.is_none_or(|name| settings.project(name).is_some()) {
        return Ok(());
    }
    let known = listed(settings.project_names());
    Err(Error::invalid("project", format!("unknown project; configured: {known}")))
}

/// A plan that the caller expects to be at a certain revision.
pub(super) fn check_revision(plan: &Plan, expected: Option<u64>) -> Result<()> {
    match expected {
        Some(expected) if expected != plan.revision => Err(Error::revision_conflict(plan.revision)),
        _ => Ok(()),
    }
}

fn as_prefix(given: &str) -> Option<String> {
    Some(given.trim().to_ascii_lowercase()).filter(|prefix| prefix.len() >= SHORTEST_PREFIX)
}

fn missing(what: &str) -> Error {
    let or_name = if what == "plan" { " or name" } else { "" };
    Error::new(
        Code::NotFound,
        format!("no {what} has that id{or_name}; list the {what}s to find it"),
    )
}

fn the_one<T>(mut found: Vec<T>, what: &str, id: impl Fn(&T) -> &str) -> Result<T> {
    if found.len() > 1 {
        let ids = listed(found.iter().map(id));
        return Err(Error::invalid(
            &format!("{what}_id"),
            format!("matches several; use an id: {ids}"),
        ));
    }
    found.pop().ok_or_else(|| missing(what))
}
