//! The commands of `docs/operations.md`, which `rota --help` lists after the everyday ones.

mod audit;
mod backup;
mod doctor;
mod drain;
mod migrate;
mod service;

use clap::Subcommand;
use rota_api::Result;

use super::report::Report;
use super::session::Session;

#[derive(Subcommand)]
pub enum Command {
    Doctor(doctor::Doctor),
    Service(service::Service),
    Drain(drain::Drain),
    Release(drain::Release),
    Backup(backup::Backup),
    Restore(backup::Restore),
    Migrate(migrate::Migrate),
    Audit(audit::Audit),
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<Report> {
        match self {
            Self::Doctor(command) => command.run(session).await,
            Self::Service(command) => command.run(session).await,
            Self::Drain(command) => command.run(session).await,
            Self::Release(command) => command.run(session).await,
            Self::Backup(command) => command.run(session).await,
            Self::Restore(command) => command.run(session).await,
            Self::Migrate(command) => command.run(session).await,
            Self::Audit(command) => command.run(session).await,
        }
    }
}
