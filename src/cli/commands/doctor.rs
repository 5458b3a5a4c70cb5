mod live;

use rota_api::ops::{Check, Severity};
use serde_json::json;

use crate::cli::show::{Text, accent, bad, bold, caution, count, good, lines, plain};
use crate::cli::{Report, Session};
use crate::doctor;

pub async fn doctor(session: &Session, is_live: bool) -> Report {
    session.status_line("Checking…");
    // The calls start the daemon if need be, and the other checks should then see it.
    let calls = if is_live { live::call_each_provider(session).await } else { Vec::new() };
    let mut checks = doctor::examine(&session.host).await;
    checks.extend(calls);
    let those =
        |verdict| checks.iter().filter(|check| check.finding.status == verdict).count() as u64;
    let (faults, warnings) = (those(Severity::Failed), those(Severity::Warning));
    let width = checks.iter().map(|check| check.name.chars().count()).max().unwrap_or(0);
    let mut text = lines(checks.iter().map(|check| line(check, width)));
    text.paragraph(match faults + warnings {
        0 => good("All is well."),
        _ => plain(format_args!("{}, {}.", count(faults, "fault"), count(warnings, "warning"))),
    });
    let reply = json!({"healthy": faults == 0, "checks": checks});
    Report::new(&reply, text).failed_if(faults > 0)
}

fn line(Check { name, finding }: &Check, width: usize) -> Text {
    let mark = match finding.status {
        Severity::Ok => good("✓"),
        Severity::Warning => caution("!"),
        Severity::Failed => bad("✗"),
    };
    let mut details = plain(&finding.message);
    finding.fix.iter().for_each(|fix| details.line(accent("fix: ") + fix.as_str()));
    mark + bold(format_args!(" {name:width$}  ")) + details.hanging(width + 4)
}
