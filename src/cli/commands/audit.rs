//! `audit`.

use clap::Args;
use rota_api::Result;
use rota_api::ops::{AuditReply, ListAudit};

use crate::cli::console;
use crate::cli::report::Report;
use crate::cli::session::{Session, gather};
use crate::cli::show::table::table;
use crate::cli::show::text::{dim, plain};

/// Show who changed or approved what, the latest first
#[derive(Args)]
#[command(after_help = "Examples:\n  rota audit\n  rota audit digest -n 100")]
pub struct Audit {
    /// Only this plan and its runs. A deleted plan goes by its full id
    plan: Option<String>,
    /// How many to show
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Go on from a `next_cursor` of --json
    #[arg(long)]
    cursor: Option<String>,
}

impl Audit {
    pub async fn run(self, session: &Session) -> Result<Report> {
        let Self { plan, limit, cursor } = self;
        let (entries, next_cursor) = gather(limit, cursor, async |cursor, limit| {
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
        let more = dim(next_cursor.as_ref().map_or("", |_| "There are older ones; -n shows more."));
        Ok(Report::new(&AuditReply { entries, next_cursor }, text).aside(more))
    }
}
