use std::path::{Path, PathBuf};

use rota_api::Result;
use rota_core::base::text::listed;
use rota_core::ports::Clock;
use rota_store::backup::Contents;
use serde_json::json;

use crate::backup;
use crate::cli::show::{caution, count, dim, labelled, moment, plain};
use crate::cli::{Report, Session};
use crate::daemon::launch::Launcher;
use crate::process::SystemClock;

/// How many unfinished runs are named.
const NAMED: usize = 10;

pub async fn backup(session: &Session, file: Option<PathBuf>) -> Result<Report> {
    let (path, contents) = backup::make(&session.host, file, SystemClock.now()).await?;
    let text = format!("Saved {} in {}", counts(&contents), path.display());
    Ok(Report::new(&contents, text)
        .after(&json!({"path": path.to_string_lossy()}))
        .footer(dim("It holds your secrets, unencrypted.")))
}

pub async fn restore(session: &Session, file: &Path, replace: bool) -> Result<Report> {
    let host = &session.host;
    let restored = backup::restore(host, file, replace, SystemClock.now()).await?;
    let started = async { Launcher::take(host).await?.start().await }.await;
    let problems = Vec::from_iter(started.err().map(|error| error.message));

    let mut text = plain(format_args!("Restored {} from ", counts(&restored.contents)))
        + moment(&session.times(), restored.contents.made_at);
    let names = |names: &[String]| plain(names.join(", "));
    text.line(labelled([
        ("Files restored", names(&restored.files_written)),
        ("Files kept as they were", names(&restored.files_kept)),
        ("Old database", restored.replaced.as_deref().into()),
    ]));
    text.paragraph(
        caution("Everything is paused.") + " Whatever ran after the backup was made may run again.",
    );
    let unfinished = &restored.unfinished_run_ids;
    if !unfinished.is_empty() {
        let more = if unfinished.len() > NAMED { " and more" } else { "" };
        let ids = listed(unfinished.iter().take(NAMED).map(|id| id.short()));
        text.line(format!("Unfinished runs: {ids}{more}. `rota cancel RUN` ends one."));
    }
    if !restored.carried_over {
        text.line("Tokens and webhook secrets are as they were then; see `rota token list`.");
    }
    text.line("Look at `rota list`, pause what must not be repeated, then run `rota release`.");
    Ok(Report::new(&restored, text)
        .after(&json!({"held": true, "warnings": problems}))
        .warnings(&problems))
}

fn counts(contents: &Contents) -> String {
    format!("{} and {}", count(contents.plans, "plan"), count(contents.runs, "run"))
}
