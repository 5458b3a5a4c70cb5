//! The last and next day, laid out. Places are percentages of the width, with now in the middle.

use jiff::{SignedDuration, Timestamp};
use rota_api::ops::{Lane, MARK_MINUTES, OverviewReply, TIMELINE_HOURS};
use rota_core::base::PlanId;
use rota_core::display::Times;

const RANGE_SECONDS: f64 = (TIMELINE_HOURS * 3600) as f64;
const SPAN_SECONDS: f64 = (MARK_MINUTES * 60) as f64;
const HOURS_BETWEEN_TICKS: i8 = 6;

/// How far from the middle a label may be. Nearer it runs into "Now", and further it is cut off.
const LABELLED: std::ops::Range<f64> = 9.0..47.0;

pub struct Timeline {
    pub rows: Vec<Row>,
    /// A place and its label, which may be empty.
    pub ticks: Vec<(String, String)>,
}

pub struct Row {
    pub plan_id: PlanId,
    pub name: String,
    pub marks: Vec<Mark>,
    /// The row in words, for those who cannot see it.
    pub summary: String,
}

pub struct Mark {
    pub place: String,
    /// A run's status, or `planned`.
    pub kind: &'static str,
    pub title: String,
    pub link: String,
}

impl Timeline {
    pub fn new(overview: &OverviewReply, times: &Times) -> Self {
        let times = Times { now: overview.now, zone: times.zone.clone() };
        Self {
            rows: overview.lanes.iter().map(|it| row(it, &times)).collect(),
            ticks: ticks(&times),
        }
    }
}

fn row(lane: &Lane, times: &Times) -> Row {
    let mark = |at: Timestamp, side: f64, kind: &'static str, link| {
        let spans = (times.now.duration_until(at).as_secs_f64().abs() / SPAN_SECONDS).floor();
        let place = format!("{:.2}", place(side * (spans + 0.5) * SPAN_SECONDS));
        Mark { place, kind, title: format!("{}: {kind}", times.local(at)), link }
    };
    let runs = lane.runs.iter();
    let runs =
        runs.map(|it| mark(it.due_at, -1.0, it.status.as_str(), format!("/runs/{}", it.run_id)));
    let slots =
        lane.slots.iter().map(|at| mark(*at, 1.0, "planned", format!("/plans/{}", lane.plan_id)));
    let last = lane.runs.last().map(|it| format!("{} {}", it.status, times.relative(it.due_at)));
    let next = lane.slots.first().map(|at| format!("next {}", times.relative(*at)));
    Row {
        plan_id: lane.plan_id.clone(),
        name: lane.name.clone(),
        marks: runs.chain(slots).collect(),
        summary: last.into_iter().chain(next).collect::<Vec<_>>().join(", "),
    }
}

fn place(seconds_ahead: f64) -> f64 {
    50.0 + 50.0 * seconds_ahead / RANGE_SECONDS
}

fn ticks(times: &Times) -> Vec<(String, String)> {
    let clock = times.zone.tz().to_datetime(times.now);
    let into_hour = i64::from(clock.minute()) * 60 + i64::from(clock.second());
    let tick = |hours: i64| {
        let ahead = SignedDuration::from_secs(hours * 3600 - into_hour);
        let clock = times.zone.tz().to_datetime(times.now.checked_add(ahead).ok()?);
        let place = place(ahead.as_secs_f64());
        let label = match clock.hour() {
            hour if hour % HOURS_BETWEEN_TICKS != 0 => return None,
            _ if !LABELLED.contains(&(place - 50.0).abs()) => "",
            0 => "%a",
            _ => "%H:%M",
        };
        Some((format!("{place:.2}"), clock.strftime(label).to_string()))
    };
    (1 - TIMELINE_HOURS..=TIMELINE_HOURS).filter_map(tick).collect()
}
