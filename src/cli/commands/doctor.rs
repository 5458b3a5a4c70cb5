//! `doctor`.

use clap::Args;
use rota_api::Result;
use serde_json::json;

use crate::cli::Report;
use crate::cli::session::Session;
use crate::cli::show::{Text, accent, bad, bold, caution, count, good, lines, plain};
use crate::doctor::{self, Check, Verdict};

/// Check everything that plans depend on, and say how to fix each fault
#[derive(Args)]
#[command(after_help = "Examples:\n  rota doctor")]
pub struct Doctor {}

impl Doctor {
    pub async fn run(self, session: &Session) -> Result<Report> {
        session.status_line("Checking…");
        let checks = doctor::examine(&session.host).await;
        let those = |verdict| checks.iter().filter(|check| check.status == verdict).count() as u64;
        let (faults, warnings) = (those(Verdict::Failed), those(Verdict::Warning));
        let width = checks.iter().map(|check| check.name.chars().count()).max().unwrap_or(0);
        let mut text = lines(checks.iter().map(|check| line(check, width)));
        text.paragraph(match faults + warnings {
            0 => good("All is well."),
            _ => plain(format_args!("{}, {}.", count(faults, "fault"), count(warnings, "warning"))),
        });
        let reply = json!({"healthy": faults == 0, "checks": checks});
        Ok(Report::new(&reply, text).failed_if(faults > 0))
    }
}

fn line(check: &Check, width: usize) -> Text {
    let mark = match check.status {
        Verdict::Ok => good("✓"),
        Verdict::Warning => caution("!"),
        Verdict::Failed => bad("✗"),
    };
    let mut said = plain(&check.message);
    check.fix.iter().for_each(|fix| said.line(accent("fix: ") + fix.as_str()));
    mark + bold(format_args!(" {:width$}  ", check.name)) + said.hanging(width + 4)
}
