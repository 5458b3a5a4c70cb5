use rota_api::Result;
use rota_api::ops::{LiftDayLimit, ViewUsage};

use crate::cli::show;
use crate::cli::{Report, Session, console};

pub async fn usage(session: &Session, days: Option<u32>, lift: bool) -> Result<Report> {
    let reply = if lift {
        session.ask(LiftDayLimit {}).await?
    } else {
        session.ask(ViewUsage { days }).await?
    };
    Ok(Report::new(&reply, show::usage::usage(&reply, console::width())))
}
