//! Commands about saved plans.

use clap::Args;
use rota_api::Result;
use rota_api::ops::{self, DeletePlan, ListPlans, ResetMemory, UpdatePlan, ViewMemory, ViewPlan};
use rota_core::base::Object;
use rota_core::plan::PlanState;

use super::plan_flags::project_name;
use super::{ChangeOptions, PlanName};
use crate::cli::show::{bold, dim, labelled, lines, moment, plain, plan};
use crate::cli::{Report, Session, console};

/// List plans, the next to run first
#[derive(Args)]
#[command(after_help = "\
Examples:
  rota list
  rota list --state paused
  rota list --project")]
pub struct List {
    /// Only this project's; without a name, the one that you are in
    #[arg(long)]
    project: Option<Option<String>>,
    /// Only those whose name holds this
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// Only those that are active, paused, suspended or ended
    #[arg(long)]
    state: Option<PlanState>,
}

pub async fn list(args: List, session: &Session) -> Result<Report> {
    let filter = ListPlans {
        all: args.project != Some(None),
        project: args.project.flatten().map(|name| project_name(&name, &session.host)),
        name: args.name,
        state: args.state,
        ..Default::default()
    };
    let reply = session.all_plans(&filter).await?;
    let is_unfiltered = filter == ListPlans { all: true, ..Default::default() };
    let text =
        plan::list(&reply.plans, &session.times(), console::width()).or(match is_unfiltered {
            true => "No plans yet. Try: rota add now 'echo hello' --script --wait",
            false => "No plan matches. `rota list` shows them all.",
        });
    Ok(Report::new(&reply, text).warnings(&reply.warnings))
}

/// Show a plan in full
#[derive(Args)]
#[command(after_help = "Examples:\n  rota show digest\n  rota show 7k2m --json")]
pub struct Show {
    #[command(flatten)]
    plan: PlanName,
}

pub async fn show(args: Show, session: &Session) -> Result<Report> {
    let reply = session.ask(ViewPlan { plan: args.plan.plan }).await?;
    let text = plan::whole(&reply, &session.times());
    Ok(Report::new(&reply, text).warnings(&reply.warnings))
}

/// Stop a plan from starting new runs
#[derive(Args)]
#[command(after_help = "Examples:\n  rota pause digest")]
pub struct Pause {
    #[command(flatten)]
    plan: PlanName,
    #[command(flatten)]
    options: ChangeOptions,
}

pub async fn pause(args: Pause, session: &Session) -> Result<Report> {
    set_enabled(session, args.plan, args.options, false).await
}

/// Start a paused or suspended plan again, from now
#[derive(Args)]
#[command(after_help = "Examples:\n  rota resume digest")]
pub struct Resume {
    #[command(flatten)]
    plan: PlanName,
    #[command(flatten)]
    options: ChangeOptions,
}

pub async fn resume(args: Resume, session: &Session) -> Result<Report> {
    set_enabled(session, args.plan, args.options, true).await
}

async fn set_enabled(
    session: &Session,
    plan: PlanName,
    options: ChangeOptions,
    enabled: bool,
) -> Result<Report> {
    let ChangeOptions { request_id, expected_revision } = options;
    let fields = Object::from_iter([("enabled".to_owned(), enabled.into())]);
    let reply =
        session.ask(UpdatePlan { plan: plan.plan, request_id, expected_revision, fields }).await?;
    let summary = &reply.plan.summary;
    let mut text = plan::title(summary) + " is " + plan::explained_state(summary);
    if let Some(next) = summary.next_due_at {
        text += plain("; next ") + moment(&session.times().in_zone(&summary.timezone), next);
    }
    Ok(Report::new(&reply, text).warnings(&reply.warnings))
}

/// Delete a plan
#[derive(Args)]
#[command(after_help = "Examples:\n  rota rm digest")]
pub struct Remove {
    #[command(flatten)]
    plan: PlanName,
    #[command(flatten)]
    options: ChangeOptions,
}

pub async fn remove(args: Remove, session: &Session) -> Result<Report> {
    let ChangeOptions { request_id, expected_revision } = args.options;
    let reply =
        session.ask(DeletePlan { plan: args.plan.plan, request_id, expected_revision }).await?;
    let text = plain("Deleted ") + bold(&reply.name) + dim(format_args!(" ({})", reply.plan_id));
    Ok(Report::new(&reply, text).warnings(&reply.warnings))
}

/// Start plans again from now, after the clock ran ahead and came back
#[derive(Args)]
#[command(after_help = "Examples:\n  rota rearm\n  rota rearm digest")]
pub struct Rearm {
    /// One plan; by default every one that is ahead of the clock
    plan: Option<String>,
}

pub async fn rearm(args: Rearm, session: &Session) -> Result<Report> {
    let is_named = args.plan.is_some();
    let reply = session.ask(ops::Rearm { plan: args.plan }).await?;
    let text = match reply.plans.as_slice() {
        [] if is_named => plain("That plan is not ahead of the clock."),
        [] => plain("No plan is ahead of the clock."),
        plans => plain("Re-armed:\n") + plan::list(plans, &session.times(), console::width()),
    };
    Ok(Report::new(&reply, text))
}

/// Show or reset what a plan keeps from run to run
#[derive(Args)]
#[command(after_help = "Examples:\n  rota memory digest\n  rota memory digest --reset")]
pub struct Memory {
    #[command(flatten)]
    plan: PlanName,
    /// Forget all of it
    #[arg(long)]
    reset: bool,
}

pub async fn memory(args: Memory, session: &Session) -> Result<Report> {
    let plan = args.plan.plan;
    if args.reset {
        let reply = session.ask(ResetMemory { plan }).await?;
        return Ok(Report::new(&reply, "The plan's memory is empty now."));
    }
    let reply = session.ask(ViewMemory { plan }).await?;
    let memory = &reply.memory;
    let text = labelled([
        ("Notes", plain(memory.notes.trim_end())),
        ("Precheck state", plain(memory.precheck_state.trim_end())),
        ("Last output", plain(memory.last_output.trim_end())),
        ("Approved tools", lines(memory.approved_tools.iter().map(plain))),
    ]);
    Ok(Report::new(&reply, text.or("The plan remembers nothing yet.")))
}

/// Give a webhook a new secret; the old one stops working
#[derive(Args)]
#[command(after_help = "Examples:\n  rota rotate deploy")]
pub struct Rotate {
    #[command(flatten)]
    plan: PlanName,
}

pub async fn rotate(args: Rotate, session: &Session) -> Result<Report> {
    let reply = session.ask(ops::RotateHook { plan: args.plan.plan }).await?;
    Ok(Report::new(&reply, plan::webhook(&reply)))
}
