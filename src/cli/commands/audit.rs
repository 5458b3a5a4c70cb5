//! `audit`.

use clap::Args;
use rota_api::Result;
use rota_api::ops::{AuditReply, ListAudit};

use super::{Paging, more};
use crate::cli::session::{Session, collect_pages};
use crate::cli::show::{dim, plain, table};
use crate::cli::{Report, console};

/// Show who changed or approved what, the latest first
#[derive(Args)]
#[command(after_help = "Examples:\n  rota audit\n  rota audit digest -n 100")]
pub struct Audit {
    /// Only this plan and its runs. A deleted plan goes by its full id
    plan: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

impl Audit {
    pub async fn run(self, session: &Session) -> Result<Report> {
        let Self { plan, paging: Paging { limit, cursor } } = self;
        let (entries, next_cursor) = collect_pages(limit, cursor, async |cursor, limit| {
            let page = session.ask(ListAudit { plan: plan.clone(), cursor, limit }).await?;
            Ok((page.entries, page.next_cursor))
        })
        .await?;
        let times = session.times();
        let rows = entries.iter().map(|entry| {
            [
                plain(times.local(entry.at)),
                plain(&entry.actor),
                plain(&entry.action),
                dim(entry.plan_id.as_ref().map_or("", |id| id.short())),
                dim(entry.run_id.as_ref().map_or("", |id| id.short())),
                plain(&entry.detail),
            ]
        });
        let text = match entries.as_slice() {
            [] => plain("Nothing has been changed yet."),
            _ => {
                table(["WHEN", "WHO", "DID", "PLAN", "RUN", "DESCRIPTION"], rows, console::width())
            }
        };
        let more = more(next_cursor.as_ref());
        Ok(Report::new(&AuditReply { entries, next_cursor }, text).footer(more))
    }
}
