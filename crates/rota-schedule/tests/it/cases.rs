//! The recorded answers in the `.jsonl` files.

use jiff::Timestamp;
use rota_schedule::{Schedule, Zone, parse_when};
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    group: String,
    when: String,
    tz: String,
    after: Timestamp,
    /// Absent where the text must be refused.
    next: Option<Vec<Timestamp>>,
}

fn check(group: &str) {
    check_in(include_str!("../next-times.jsonl"), |case| case.group == group);
}

fn check_in(lines: &str, is_wanted: impl Fn(&Case) -> bool) {
    let cases = lines.lines().map(|line| serde_json::from_str::<Case>(line).unwrap());
    let cases: Vec<_> = cases.filter(is_wanted).collect();
    assert!(!cases.is_empty());
    for Case { when, tz, after, next, .. } in cases {
        let slots = Zone::chosen(&tz).and_then(|zone| {
            let rule = parse_when(&when, &zone, after, None)?;
            Ok(Schedule::new(&rule, &zone).unwrap().slots_after(after).take(8).collect::<Vec<_>>())
        });
        assert_eq!(slots.as_ref().ok(), next.as_ref(), "{when:?} in {tz} after {after}: {slots:?}");
    }
}

#[test]
fn schedules_as_people_type_them_mean_what_they_meant() {
    check_in(include_str!("../typed-times.jsonl"), |_| true);
}

#[test]
fn calendar_events_fire_as_in_systemd() {
    check_in(include_str!("../calendar-events.jsonl"), |_| true);
}

#[test]
fn cron_lines_fire_as_in_debian() {
    check("cron");
}

#[test]
fn clock_changes_are_handled_as_in_debian() {
    check("clock-change");
}

#[test]
fn rrules_expand_as_in_dateutil() {
    check("rrule");
}

#[test]
fn phrases_mean_what_people_mean() {
    check("phrase");
}
