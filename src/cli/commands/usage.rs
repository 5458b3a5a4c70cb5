use clap::Args;
use rota_api::Result;
use rota_api::ops::{LiftDayLimit, ViewUsage};

use crate::cli::show;
use crate::cli::{Report, Session, console};

/// Show what models have cost, by plan, model and day
#[derive(Args)]
#[command(after_help = "Examples:\n  rota usage --days 7\n  rota usage --lift")]
pub struct Usage {
    /// Today and the days before it; 30 by default
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    days: Option<u32>,
    /// Lift the daily limit of [budget] until today ends
    #[arg(long, conflicts_with = "days")]
    lift: bool,
}

pub async fn usage(args: Usage, session: &Session) -> Result<Report> {
    let reply = if args.lift {
        session.ask(LiftDayLimit {}).await?
    } else {
        session.ask(ViewUsage { days: args.days }).await?
    };
    Ok(Report::new(&reply, show::usage::usage(&reply, console::width())))
}
