//! The commands, in the order that `rota --help` lists them.

mod audit;
mod backup;
mod channel;
mod connect;
mod daemon;
mod decide;
mod doctor;
mod drain;
mod files;
mod inbox;
mod migrate;
mod next;
mod plan_flags;
mod plans;
mod policy_flags;
mod runs;
mod save;
mod secret;
mod service;
mod setup;
mod threads;
mod token;
mod tools;
mod usage;
mod web;

use clap::{Args, Subcommand};
use rota_api::Result;

use super::report::Report;
use super::session::Session;
use super::show::{Text, dim};

/// Declares the commands, each a type with an `async fn run(self, &Session) -> Result<Report>`.
macro_rules! commands {
    ($($(#[$meta:meta])* $name:ident($type:ty),)+) => {
        #[derive(Subcommand)]
        pub enum Command {
            $($(#[$meta])* $name($type),)+
        }

        impl Command {
            pub async fn run(self, session: &Session) -> Result<Report> {
                match self {
                    $(Self::$name(command) => command.run(session).await,)+
                }
            }
        }
    };
}

commands! {
    Add(Box<save::Add>),
    Next(next::Next),
    #[command(alias = "ls")]
    List(plans::List),
    Show(plans::Show),
    Edit(Box<save::Edit>),
    Pause(plans::Pause),
    Resume(plans::Resume),
    #[command(alias = "delete")]
    Rm(plans::Remove),
    Export(files::Export),
    Apply(files::Apply),
    Rearm(plans::Rearm),
    Rotate(plans::Rotate),
    Memory(plans::Memory),
    Run(runs::Run),
    Runs(runs::Runs),
    #[command(alias = "logs")]
    Log(runs::Log),
    Cancel(runs::Cancel),
    Backfill(runs::Backfill),
    Approve(decide::Approve),
    Deny(decide::Deny),
    Resolve(decide::Resolve),
    Inbox(inbox::Inbox),
    Redeliver(channel::Redeliver),
    Threads(threads::Threads),
    Say(threads::Say),
    Tools(tools::Tools),
    Usage(usage::Usage),
    Web(web::Web),
    Status(daemon::Status),
    Start(daemon::Start),
    Stop(daemon::Stop),
    Restart(daemon::Restart),
    Reload(daemon::Reload),
    Serve(daemon::Serve),
    Mcp(daemon::Mcp),
    Init(setup::Init),
    Connect(connect::Connect),
    Login(setup::Login),
    Channel(channel::Channel),
    Secret(secret::Secret),
    Token(token::Token),
    Schema(files::Schema),
    Completions(setup::Completions),
    Doctor(doctor::Doctor),
    Service(service::Service),
    Drain(drain::Drain),
    Release(drain::Release),
    Backup(backup::Backup),
    Restore(backup::Restore),
    Migrate(migrate::Migrate),
    Audit(audit::Audit),
}

#[derive(Args)]
struct PlanName {
    /// A plan's name, its id, or the start of its id
    plan: String,
}

#[derive(Args)]
struct RunName {
    /// A run's id, or the start of it
    run: String,
}

/// What makes a change safe for a program to send.
#[derive(Args)]
struct ChangeOptions {
    /// Sending the same id again, within seven days, has no second effect
    #[arg(long, value_name = "ID", help_heading = "For scripts")]
    request_id: Option<String>,
    /// Refuse unless the plan is still at this revision
    #[arg(long, value_name = "N", help_heading = "For scripts")]
    expected_revision: Option<u64>,
}

#[derive(Args)]
struct Paging {
    /// How many to show
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Go on from a `next_cursor` of --json
    #[arg(long)]
    cursor: Option<String>,
}

/// Says that a list goes on.
fn more(next_cursor: Option<&String>) -> Text {
    dim(next_cursor.map_or("", |_| "There are older ones; -n shows more."))
}
