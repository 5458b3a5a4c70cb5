//! Home: is all well, and what needs me?

use askama::Template;
use rota_api::ops::{
    Health, HealthReply, Inbox, ListPlans, Overview, OverviewReply, PlanSummary, UsageReply,
    ViewUsage,
};
use rota_core::display::{Times, count};
use rota_core::notice::InboxItem;
use rota_core::plan::PlanState;
use rota_core::run::{NoticeKind, Status};

use super::frame::{Frame, sentence};
use super::problem::{Page, render};
use super::request::WebRequest;
use super::timeline::Timeline;

const LISTED: usize = 5;

#[derive(Template)]
#[template(path = "home.html")]
struct Home {
    frame: Frame,
    /// The worst that there is to say, with its icon.
    headline: (&'static str, String),
    banners: Vec<Banner>,
    is_new: bool,
    timeline: Timeline,
    overview: OverviewReply,
    health: HealthReply,
    usage: UsageReply,
    results: Vec<InboxItem>,
    next: Vec<PlanSummary>,
}

/// A fault that is not one run's.
struct Banner {
    text: String,
    link: Option<&'static str>,
}

pub async fn show(request: WebRequest) -> Page {
    let limit = Some(LISTED as u32);
    let (overview, health, usage, inbox, next) = tokio::try_join!(
        request.ask(Overview {}),
        request.ask(Health {}),
        request.ask(ViewUsage { days: Some(1) }),
        request.ask(Inbox { unread: true, ..Inbox::default() }),
        request.ask(ListPlans { all: true, limit, ..ListPlans::default() }),
    )?;
    let frame = request.frame("home", "Home");
    let (banners, plans) = (banners(&health, &frame.times), &health.plans);
    // Waits and failures have lists of their own.
    let is_result = |item: &InboxItem| {
        item.kind == NoticeKind::RunFinished && item.status == Some(Status::Succeeded)
    };
    let is_due = |plan: &PlanSummary| plan.state == PlanState::Active && plan.next_due_at.is_some();
    Ok(render(&Home {
        headline: headline(frame.waiting, overview.failed, &banners),
        is_new: plans.active + plans.paused + plans.suspended + plans.ended + frame.waiting == 0,
        timeline: Timeline::new(&overview, &frame.times),
        results: inbox.items.into_iter().filter(is_result).take(LISTED).collect(),
        next: next.plans.into_iter().filter(is_due).collect(),
        frame,
        banners,
        overview,
        health,
        usage,
    }))
}

fn headline(waiting: u64, failed: u64, banners: &[Banner]) -> (&'static str, String) {
    match (waiting, failed, banners) {
        (1, ..) => ("waiting", "1 run needs you".into()),
        (2.., ..) => ("waiting", format!("{waiting} runs need you")),
        (0, 1.., _) => ("failed", format!("{} failed in the last day", count(failed, "run"))),
        (0, 0, [_, ..]) => ("waiting", "Something needs a look".into()),
        (0, 0, []) => ("succeeded", "All is well".into()),
    }
}

fn banners(health: &HealthReply, times: &Times) -> Vec<Banner> {
    let mut banners = Vec::new();
    let mut add = |text: &str, link| banners.push(Banner { text: sentence(text), link });
    if let Some(why) = &health.health_error {
        add(why, None);
    }
    if let Some(why) = &health.config_error {
        add(&format!("the last good configuration is in force: {why}"), None);
    }
    for drain in &health.drains {
        let on = drain.node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
        let text = match drain.until {
            Some(at) => format!("no run starts{on} until a drain ends {}", times.relative(at)),
            None => "runs are paused after a restore, until `rota release`".into(),
        };
        add(&text, None);
    }
    if health.plans.suspended > 0 {
        let plans = count(health.plans.suspended, "plan");
        add(&format!("rota has suspended {plans}"), Some("/plans?state=suspended"));
    }
    health.clock_problem().iter().for_each(|text| add(text, Some("/plans?state=active")));
    health.delivery_problems().for_each(|text| add(&text, None));
    banners
}
