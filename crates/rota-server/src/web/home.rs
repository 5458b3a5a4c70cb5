//! Home: is all well, and what needs me?

use askama::Template;
use rota_api::ops::{
    Health, HealthReply, Inbox, ListPlans, Overview, OverviewReply, PlanSummary, UsageReply,
    ViewUsage,
};
use rota_core::display::{Times, count};
use rota_core::notice::{InboxItem, NoticeKind, StuckChannel};
use rota_core::plan::PlanState;
use rota_core::run::Status;

use super::frame::{Frame, sentence};
use super::problem::{Page, render};
use super::timeline::Timeline;
use super::visit::Visit;

const LISTED: usize = 5;

#[derive(Template)]
#[template(path = "home.html")]
struct Home {
    frame: Frame,
    /// The worst that there is to say, with its icon.
    verdict: (&'static str, String),
    alarms: Vec<Alarm>,
    is_new: bool,
    timeline: Timeline,
    overview: OverviewReply,
    health: HealthReply,
    usage: UsageReply,
    results: Vec<InboxItem>,
    next: Vec<PlanSummary>,
}

/// A fault that is not one run's.
struct Alarm {
    text: String,
    link: Option<&'static str>,
}

pub async fn show(visit: Visit) -> Page {
    let limit = Some(LISTED as u32);
    let (overview, health, usage, inbox, next) = tokio::try_join!(
        visit.ask(Overview {}),
        visit.ask(Health {}),
        visit.ask(ViewUsage { days: Some(1) }),
        visit.ask(Inbox { unread: true, ..Inbox::default() }),
        visit.ask(ListPlans { all: true, limit, ..ListPlans::default() }),
    )?;
    let frame = visit.frame("home", "Home");
    let (alarms, plans) = (alarms(&health, &frame.times), &health.plans);
    // Waits and failures have lists of their own.
    let is_result = |item: &InboxItem| {
        item.kind == NoticeKind::RunFinished && item.status == Some(Status::Succeeded)
    };
    let is_due = |plan: &PlanSummary| plan.state == PlanState::Active && plan.next_due_at.is_some();
    Ok(render(&Home {
        verdict: verdict(frame.waiting, overview.failed, &alarms),
        is_new: plans.active + plans.paused + plans.suspended + plans.ended + frame.waiting == 0,
        timeline: Timeline::new(&overview, &frame.times),
        results: inbox.items.into_iter().filter(is_result).take(LISTED).collect(),
        next: next.plans.into_iter().filter(is_due).collect(),
        frame,
        alarms,
        overview,
        health,
        usage,
    }))
}

fn verdict(waiting: u64, failed: u64, alarms: &[Alarm]) -> (&'static str, String) {
    match (waiting, failed, alarms) {
        (1, ..) => ("waiting", "1 run needs you".into()),
        (2.., ..) => ("waiting", format!("{waiting} runs need you")),
        (0, 1.., _) => ("failed", format!("{} failed in the last day", count(failed, "run"))),
        (0, 0, [_, ..]) => ("waiting", "Something needs a look".into()),
        (0, 0, []) => ("succeeded", "All is well".into()),
    }
}

fn alarms(health: &HealthReply, times: &Times) -> Vec<Alarm> {
    let mut alarms = Vec::new();
    let mut raise = |text: &str, link| alarms.push(Alarm { text: sentence(text), link });
    if let Some(why) = &health.health_error {
        raise(why, None);
    }
    if let Some(why) = &health.config_error {
        raise(&format!("the last good configuration is in force: {why}"), None);
    }
    for drain in &health.drains {
        let on = drain.node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
        let text = match drain.until {
            Some(at) => format!("no run starts{on} until a drain ends {}", times.relative(at)),
            None => "runs are held after a restore, until `rota release`".into(),
        };
        raise(&text, None);
    }
    if health.plans.suspended > 0 {
        let plans = count(health.plans.suspended, "plan");
        raise(&format!("rota has suspended {plans}"), Some("/plans?state=suspended"));
    }
    if health.plans.stranded > 0 {
        let plans = count(health.plans.stranded, "plan");
        raise(&format!("the clock went back and stranded {plans}"), Some("/plans?state=active"));
    }
    for StuckChannel { channel, messages, error } in &health.stuck_channels {
        let messages = count(*messages, "message");
        let advice = "`rota redeliver --all` tries now";
        raise(&format!("{messages} did not reach {channel}: {error}. {advice}"), None);
    }
    alarms
}
