use clap::Args;
use rota_api::Result;
use rota_api::ops::ListAudit;

use crate::cli::show::{dim, plain, table};
use crate::cli::{Paging, Report, Session, console};

/// Show who changed or approved what, the latest first
#[derive(Args)]
#[command(after_help = "Examples:\n  rota audit\n  rota audit digest -n 100")]
pub struct Audit {
    /// Only this plan and its runs. A deleted plan goes by its full id
    plan: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

pub async fn audit(args: Audit, session: &Session) -> Result<Report> {
    let page = |cursor, limit| ListAudit { plan: args.plan.clone(), cursor, limit };
    let reply =
        session.ask_pages(args.paging, page, |it| (&mut it.entries, &it.next_cursor)).await?;
    let times = session.times();
    let rows = reply.entries.iter().map(|entry| {
        [
            plain(times.local(entry.at)),
            plain(&entry.actor),
            plain(&entry.action),
            dim(entry.plan_id.as_ref().map_or("", |id| id.short())),
            dim(entry.run_id.as_ref().map_or("", |id| id.short())),
            plain(&entry.detail),
        ]
    });
    let text = table(["WHEN", "WHO", "DID", "PLAN", "RUN", "DESCRIPTION"], rows, console::width());
    Ok(Report::new(&reply, text.or("Nothing has been changed yet.")).paged(&reply.next_cursor))
}
