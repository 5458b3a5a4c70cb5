//! Commands that end a run's wait for a person.

use clap::{ArgGroup, Args};
use rota_api::Result;
use rota_api::ops::{Decide, ViewRun};
use rota_core::display;
use rota_core::run::journal::Decision;
use rota_core::run::{Wait, WaitCause};
use serde_json::Value;

use super::RunName;
use crate::cli::show::{Text, bold, dim, plain, run};
use crate::cli::{Report, Session};

/// Let a waiting run make its calls, or answer its question
#[derive(Args)]
#[command(after_help = "\
Examples:
  rota log 7k2m        # shows the calls, and decides nothing
  rota approve 7k2m
  rota approve 7k2m --always
  rota approve 7k2m --answer '{\"branch\": \"main\"}'")]
pub struct Approve {
    #[command(flatten)]
    run: RunName,
    /// Also let this plan use these tools from now on
    #[arg(long)]
    always: bool,
    /// The answer to a tool's question
    #[arg(long, value_name = "JSON", conflicts_with = "always", id = "content")]
    #[arg(value_parser = |text: &str| serde_json::from_str::<Value>(text))]
    answer: Option<Value>,
    #[command(flatten)]
    flag: DigestFlag,
}

#[derive(Args)]
struct DigestFlag {
    /// Refuse unless the run still waits for what had this digest, in a notice or in `rota log`
    #[arg(long)]
    digest: Option<String>,
}

pub async fn approve(args: Approve, session: &Session) -> Result<Report> {
    let decision = match args.answer {
        Some(content) => Decision::Answer { content },
        None => Decision::Approve { always: args.always },
    };
    decide(session, args.run, decision, args.flag.digest).await
}

/// Refuse a waiting run's calls; its model is told, and goes on
#[derive(Args)]
#[command(after_help = "Examples:\n  rota deny 7k2m")]
pub struct Deny {
    #[command(flatten)]
    run: RunName,
    #[command(flatten)]
    flag: DigestFlag,
}

pub async fn deny(args: Deny, session: &Session) -> Result<Report> {
    decide(session, args.run, Decision::Deny, args.flag.digest).await
}

/// Say what became of a call that was sent and never answered
#[derive(Args)]
#[command(group = ArgGroup::new("outcome").required(true))]
#[command(after_help = "Examples:\n  rota resolve 7k2m --happened\n  rota resolve 7k2m --retry")]
pub struct Resolve {
    #[command(flatten)]
    run: RunName,
    /// It took effect, and the run goes on
    #[arg(long, group = "outcome")]
    happened: bool,
    /// It did not, and is sent again
    #[arg(long, group = "outcome")]
    retry: bool,
    /// End the run as uncertain
    #[arg(long, group = "outcome")]
    abandon: bool,
    #[command(flatten)]
    flag: DigestFlag,
}

pub async fn resolve(args: Resolve, session: &Session) -> Result<Report> {
    let decision = match args {
        Resolve { happened: true, .. } => Decision::Happened,
        Resolve { retry: true, .. } => Decision::Retry,
        _ => Decision::Abandon,
    };
    decide(session, args.run, decision, args.flag.digest).await
}

/// Sends the digest of the calls that it shows, so that it can decide no others.
async fn decide(
    session: &Session,
    run: RunName,
    decision: Decision,
    digest: Option<String>,
) -> Result<Report> {
    session.client.ensure_daemon().await?;
    let seen = session.ask(ViewRun { run: run.run, ..Default::default() }).await?.run;
    let shown_digest = seen.waiting_for.as_ref().map(Wait::digest).unwrap_or_default();
    let subject = match seen.waiting_for.map(|wait| wait.cause) {
        Some(WaitCause::Approval { calls, .. }) => run::calls(&calls),
        Some(WaitCause::InDoubt { call, .. }) => run::calls(&[call]),
        Some(WaitCause::Question { message, .. }) => plain(message).indented(2),
        _ => Text::default(),
    };
    let id = &seen.run.run_id;
    let mut text = plain(format_args!("{} in run {} of ", display::decided(&decision), id.short()))
        + bold(&seen.run.plan_name)
        + ":";
    text.line(subject);
    let digest = digest.or(Some(shown_digest));
    let reply =
        session.ask(Decide { run: id.to_string(), request_id: None, decision, digest }).await?;
    let hint = format!("Follow it with `rota log {} -f`.", id.short());
    let hint = (!reply.run.run.status.is_finished()).then(|| dim(hint));
    Ok(Report::new(&reply, text).footer(hint))
}
