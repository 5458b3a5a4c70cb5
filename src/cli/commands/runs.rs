//! Commands that start, list, read and end runs.

use clap::Args;
use rota_api::Result;
use rota_api::ops::{self, CancelRun, EventsReply, ListRuns, RunNow, ViewPlan};
use rota_core::run::journal::Entry;
use rota_core::run::{RunDetail, Status};
use serde_json::json;

use super::plan_flags::project_name;
use super::{ChangeOptions, PlanName, RunName};
use crate::cli::follow::{self, JournalReader};
use crate::cli::show::{Text, bold, count, dim, journal, lines, plain, rehearsal, run};
use crate::cli::{Paging, Report, Session, console};

/// Run a plan now, whatever its schedule says
#[derive(Args)]
#[command(after_help = "Examples:\n  rota run digest --wait\n  rota run digest --rehearse")]
pub struct Run {
    #[command(flatten)]
    plan: PlanName,
    /// Wait for the run and print its result
    #[arg(long)]
    wait: bool,
    /// Show all that it would do: reads are real, other calls are not made, and nobody is told
    #[arg(long)]
    rehearse: bool,
    #[command(flatten)]
    options: ChangeOptions,
}

pub async fn run(args: Run, session: &Session) -> Result<Report> {
    let Run { plan: PlanName { plan }, wait, rehearse, options } = args;
    let ChangeOptions { request_id, expected_revision } = options;
    let receipt = session.ask(RunNow { plan, request_id, expected_revision, rehearse }).await?;
    if rehearse {
        return rehearsed(session, &receipt).await;
    }
    started(session, &receipt, wait).await
}

async fn rehearsed(session: &Session, receipt: &ops::RunReceipt) -> Result<Report> {
    let plan = session.ask(ViewPlan { plan: receipt.run.run.plan_id.to_string() }).await?.plan;
    let (detail, events) = transcript(session, receipt.run_id.to_string(), true).await?;
    let held_back = rehearsal::held_back(&events);
    let mut text = conclusion(&detail);
    text.paragraph(rehearsal::summary(&detail.run, &plan, &held_back));
    let reply =
        json!({"run": detail, "events": events, "held_back": held_back, "deliver": plan.deliver});
    Ok(Report::new(&reply, text).after(receipt).failed_if(!follow::is_success(&detail.run)))
}

/// Reports a run that was accepted: its result if the user waits, and otherwise where to find it.
pub async fn started(session: &Session, receipt: &ops::RunReceipt, wait: bool) -> Result<Report> {
    if wait {
        return Ok(follow::result(session, &receipt.run_id).await?.after(receipt));
    }
    let id = receipt.run_id.short();
    let text = plain(format_args!("Queued run {id} of ")) + bold(&receipt.run.run.plan_name);
    Ok(Report::new(receipt, text).footer(dim(format_args!("Follow it with `rota log {id} -f`."))))
}

/// List runs, the newest first
#[derive(Args)]
#[command(after_help = "Examples:\n  rota runs\n  rota runs digest -n 100")]
pub struct Runs {
    /// Only this plan's
    plan: Option<String>,
    /// Only this project's; without a name, the one that you are in
    #[arg(long, conflicts_with = "plan")]
    project: Option<Option<String>>,
    #[command(flatten)]
    paging: Paging,
}

pub async fn runs(args: Runs, session: &Session) -> Result<Report> {
    let filter = ListRuns {
        all: args.project.is_none(),
        project: args.project.flatten().map(|name| project_name(&name, &session.host)),
        plan: args.plan,
        ..Default::default()
    };
    let page = |cursor, limit| ListRuns { cursor, limit, ..filter.clone() };
    let reply = session.ask_pages(args.paging, page, |it| (&mut it.runs, &it.next_cursor)).await?;
    let text = run::list(&reply.runs, &session.times(), console::width())
        .or("No runs yet. `rota list` says when plans run, and `rota run PLAN` runs one now.");
    Ok(Report::new(&reply, text).paged(&reply.next_cursor))
}

/// Show all that a run did, and its result
#[derive(Args)]
#[command(after_help = "Examples:\n  rota log 7k2m\n  rota log 7k2m -f")]
pub struct Log {
    #[command(flatten)]
    run: RunName,
    /// Keep showing it until it ends
    #[arg(short, long)]
    follow: bool,
}

pub async fn log(args: Log, session: &Session) -> Result<Report> {
    let (detail, events) = transcript(session, args.run.run, args.follow).await?;
    Ok(Report::new(&json!({"run": detail, "events": events}), conclusion(&detail)))
}

/// Prints a run's journal as it is read, and returns it with how the run stands in the end.
async fn transcript(
    session: &Session,
    run: String,
    follow: bool,
) -> Result<(RunDetail, Vec<Entry>)> {
    let mut reader = JournalReader::new(session, run, follow);
    let (mut all, mut waiting_for, mut has_heading) = (Vec::new(), None, false);
    loop {
        let EventsReply { events, run: detail, more, .. } = reader.next().await?;
        let times = session.times();
        let mut text = Text::default();
        if !std::mem::replace(&mut has_heading, true) {
            text = run::heading(&detail.run, &times) + "\n\n";
        }
        text += lines(events.iter().map(|entry| journal::entry(entry, &times)));
        if !more && detail.waiting_for != waiting_for {
            text.line(run::waiting(&detail, &times));
            waiting_for.clone_from(&detail.waiting_for);
        }
        all.extend(events);
        // The report's own write fails in the same way, and deals with it.
        let is_unread = !session.json && console::print(&text).is_err();
        if is_unread || reader.is_done() {
            return Ok((detail, all));
        }
    }
}

fn conclusion(detail: &RunDetail) -> Text {
    let mut text = plain("\n") + run::ending(detail);
    text.paragraph(detail.output.as_deref().unwrap_or_default());
    text
}

/// Stop a run
#[derive(Args)]
#[command(after_help = "Examples:\n  rota cancel 7k2m")]
pub struct Cancel {
    #[command(flatten)]
    run: RunName,
}

pub async fn cancel(args: Cancel, session: &Session) -> Result<Report> {
    let reply = session.ask(CancelRun { run: args.run.run, request_id: None }).await?;
    let (run, id) = (&reply.run.run, reply.run.run.run_id.short());
    let text = match run.status {
        Status::Cancelled => plain(format_args!("Run {id} is cancelled.")),
        status if status.is_finished() => {
            plain(format_args!("Run {id} has ended: ")) + run::status(run)
        }
        _ => plain(format_args!("Run {id} is being cancelled.")),
    };
    Ok(Report::new(&reply, text))
}

/// Run a plan's past slots that were never run, in order
#[derive(Args)]
#[command(
    after_help = "Examples:\n  rota backfill digest --from 2027-01-04 --to 2027-01-08\n  rota backfill digest --from yesterday --to now"
)]
pub struct Backfill {
    #[command(flatten)]
    plan: PlanName,
    /// The earliest slot, in the plan's zone unless it has an offset
    #[arg(long, value_name = "TIME")]
    from: String,
    /// The latest slot
    #[arg(long, value_name = "TIME")]
    to: String,
}

pub async fn backfill(args: Backfill, session: &Session) -> Result<Report> {
    let Backfill { plan: PlanName { plan }, from, to } = args;
    let reply = session.ask(ops::Backfill { plan, from, to }).await?;
    let mut text = plain(format_args!("Queued {}", count(reply.run_ids.len() as u64, "run")));
    if reply.already_run > 0 {
        text += format!("; {} had a run already", count(reply.already_run.into(), "slot"));
    }
    text += match (reply.run_ids.len(), reply.already_run) {
        (0, 0) => ": that range, in the plan's zone, has no past slot that would run.",
        _ => ". `rota runs` shows them.",
    };
    Ok(Report::new(&reply, text))
}
