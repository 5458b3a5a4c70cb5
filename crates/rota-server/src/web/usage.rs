//! What models have cost.

use askama::Template;
use rota_api::ops::{Trends, UsageReply, ViewUsage};

use super::chart::{Chart, NAMED_PLANS};
use super::frame::Frame;
use super::problem::{Page, render};
use super::request::WebRequest;

const PERIODS: [u32; 3] = [7, 30, 90];

#[derive(Template)]
#[template(path = "usage.html")]
struct UsagePage {
    frame: Frame,
    days: u32,
    /// Each choice of `days`, and whether it is the one shown.
    periods: [(u32, bool); 3],
    chart: Chart,
    usage: UsageReply,
}

pub async fn show(request: WebRequest) -> Page {
    let days = request.query.parsed("days")?.unwrap_or(PERIODS[1]);
    let usage = request.ask(ViewUsage { days: Some(days) }).await?;
    let plans = usage.by_plan.iter().take(NAMED_PLANS).map(|line| line.key.clone().into());
    let trends = request.ask(Trends { plans: plans.collect(), days: Some(days) }).await?.trends;
    Ok(render(&UsagePage {
        frame: request.frame("usage", "Usage"),
        days,
        periods: PERIODS.map(|period| (period, period == days)),
        chart: Chart::new(&usage, &trends),
        usage,
    }))
}
