//! The recorded answers in `next-times.jsonl`.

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
    let cases = include_str!("../next-times.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Case>(line).unwrap());
    let cases: Vec<_> = cases.filter(|case| case.group == group).collect();
    assert!(!cases.is_empty());
    for Case { when, tz, after, next, .. } in cases {
        let zone = Zone::named(&tz).unwrap();
        let slots = parse_when(&when, &zone, after, None).map(|rule| {
            Schedule::new(&rule, &zone).unwrap().slots_after(after).take(8).collect::<Vec<_>>()
        });
        assert_eq!(slots.as_ref().ok(), next.as_ref(), "{when:?} in {tz} after {after}: {slots:?}");
    }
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
