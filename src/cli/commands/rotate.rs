//! `rotate`.

use clap::Args;
use rota_api::Result;
use rota_api::ops::RotateHook;

use super::PlanName;
use crate::cli::report::Report;
use crate::cli::session::Session;
use crate::cli::show::plan;

/// Give a webhook a new secret; the old one stops working
#[derive(Args)]
#[command(after_help = "Examples:\n  rota rotate deploy")]
pub struct Rotate {
    #[command(flatten)]
    plan: PlanName,
}

impl Rotate {
    pub async fn run(self, session: &Session) -> Result<Report> {
        let reply = session.ask(RotateHook { plan: self.plan.plan }).await?;
        Ok(Report::new(&reply, plan::webhook(&reply)))
    }
}
