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

use super::{Report, Session};

/// Declares the commands, each with the type of its arguments and the function that carries it out.
macro_rules! commands {
    ($($(#[$meta:meta])* $name:ident($type:ty) => $handler:path,)+) => {
        #[derive(Subcommand)]
        #[allow(clippy::large_enum_variant, reason = "a process has only one")]
        pub enum Command {
            $($(#[$meta])* $name($type),)+
        }

        impl Command {
            pub async fn run(self, session: &Session) -> Result<Report> {
                match self {
                    $(Self::$name(args) => $handler(args, session).await,)+
                }
            }
        }
    };
}

commands! {
    Add(save::Add) => save::add,
    Next(next::Next) => next::next,
    #[command(alias = "ls")]
    List(plans::List) => plans::list,
    Show(plans::Show) => plans::show,
    Edit(save::Edit) => save::edit,
    Pause(plans::Pause) => plans::pause,
    Resume(plans::Resume) => plans::resume,
    #[command(alias = "delete")]
    Rm(plans::Remove) => plans::remove,
    Export(files::Export) => files::export,
    Apply(files::Apply) => files::apply,
    Rearm(plans::Rearm) => plans::rearm,
    Rotate(plans::Rotate) => plans::rotate,
    Memory(plans::Memory) => plans::memory,
    Run(runs::Run) => runs::run,
    Runs(runs::Runs) => runs::runs,
    #[command(alias = "logs")]
    Log(runs::Log) => runs::log,
    Cancel(runs::Cancel) => runs::cancel,
    Backfill(runs::Backfill) => runs::backfill,
    Approve(decide::Approve) => decide::approve,
    Deny(decide::Deny) => decide::deny,
    Resolve(decide::Resolve) => decide::resolve,
    Inbox(inbox::Inbox) => inbox::inbox,
    Redeliver(channel::Redeliver) => channel::redeliver,
    Threads(threads::Threads) => threads::threads,
    Say(threads::Say) => threads::say,
    Tools(tools::Tools) => tools::tools,
    Usage(usage::Usage) => usage::usage,
    Web(web::Web) => web::web,
    Status(daemon::Status) => daemon::status,
    Start(daemon::Start) => daemon::start,
    Stop(daemon::Stop) => daemon::stop,
    Restart(daemon::Restart) => daemon::restart,
    Reload(daemon::Reload) => daemon::reload,
    Serve(crate::daemon::Options) => daemon::serve,
    Mcp(daemon::Mcp) => daemon::mcp,
    Init(setup::Init) => setup::init,
    Connect(connect::Connect) => connect::connect,
    Login(setup::Login) => setup::login,
    #[command(subcommand)]
    Channel(channel::Channel) => channel::channel,
    #[command(subcommand)]
    Secret(secret::Secret) => secret::secret,
    #[command(subcommand)]
    Token(token::Token) => token::token,
    Schema(files::Schema) => files::schema,
    Completions(setup::Completions) => setup::completions,
    Doctor(doctor::Doctor) => doctor::doctor,
    #[command(subcommand)]
    Service(service::Service) => service::service,
    Drain(drain::Drain) => drain::drain,
    Release(drain::Release) => drain::release,
    Backup(backup::Backup) => backup::backup,
    Restore(backup::Restore) => backup::restore,
    Migrate(migrate::Migrate) => migrate::migrate,
    Audit(audit::Audit) => audit::audit,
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
