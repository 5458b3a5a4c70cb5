//! A recurrence set in words.

use jiff::{SignedDuration, Timestamp};

use super::Set;
use super::expand::Recurrence;
use super::parts::{Frequency, Parts};
use crate::words;

/// More dates than this are counted, not listed.
const MAX_LISTED: usize = 3;

pub(super) fn of_set(set: &Set) -> String {
    // Each second of a set was taken from a timestamp, so the sum is in range.
    let instant = |second| Timestamp::UNIX_EPOCH + SignedDuration::from_secs(second);
    let moment = |second| words::moment(instant(second), &set.zone);
    let listed = |dates: Vec<String>| match dates.len() {
        ..=MAX_LISTED => words::list(dates),
        count => format!("{count} listed dates"),
    };
    let added = listed(set.added.iter().map(|&second| moment(second)).collect());
    let Some(recurrence) = &set.recurrence else { return format!("on {added}") };

    let mut clauses = vec![of_recurrence(recurrence), format!("starting {}", moment(set.start))];
    let times = |count| if count == 1 { "once".into() } else { format!("{count} times") };
    clauses.extend(recurrence.parts.count.map(times));
    clauses.extend(set.until.map(|until| format!("until {}", moment(until))));
    if !set.added.is_empty() {
        clauses.push(format!("also on {added}"));
    }
    if !set.removed.is_empty() {
        let removed = set.removed.iter().map(|range| match *range.start() {
            start if start == *range.end() => moment(start),
            start => words::date(instant(start), &set.zone),
        });
        clauses.push(format!("except on {}", listed(removed.collect())));
    }
    clauses.join(", ")
}

fn of_recurrence(recurrence: &Recurrence) -> String {
    let parts = &recurrence.parts;
    let every = words::every(parts.interval.into(), parts.frequency.unit());
    let Some(times) = recurrence.constant_times().filter(|times| !times.is_empty()) else {
        let fields = [
            ("second", &parts.seconds, 60),
            ("minute", &parts.minutes, 60),
            ("hour", &parts.hours, 24),
        ];
        let named = fields.iter().filter(|(unit, values, _)| {
            !values.is_empty() && (*unit != "second" || **values != [0])
        });
        let at: Vec<_> =
            named.map(|(unit, values, size)| words::field(unit, values, *size)).collect();
        let at = if at.is_empty() { String::new() } else { format!(" at {}", at.join(" of ")) };
        let days = days(parts).map(|days| format!(", {days}")).unwrap_or_default();
        return format!("{every}{at}{days}{}", positions(parts));
    };
    if parts.frequency < Frequency::Daily
        || (parts.frequency == Frequency::Daily && parts.interval == 1)
    {
        return words::days_and_times(days(parts), times);
    }
    if parts.frequency == Frequency::Daily || parts.positions.is_empty() {
        let days = days(parts).map(|days| {
            if days.starts_with("daily") { format!(", {days}") } else { format!(" on {days}") }
        });
        return words::days_and_times(Some(every + &days.unwrap_or_default()), times);
    }
    if times.len() > 1 {
        return format!(
            "{every}, {}{}",
            words::days_and_times(days(parts), times),
            positions(parts)
        );
    }
    let (nths, days) = (words::ordinals(&parts.positions), days(parts).unwrap_or_default());
    words::days_and_times(Some(format!("{every} on the {nths} of its {days}")), times)
}

fn positions(parts: &Parts) -> String {
    if parts.positions.is_empty() {
        return String::new();
    }
    let nths = words::ordinals(&parts.positions);
    format!(", but only the {nths} of these in each {}", parts.frequency.unit())
}

/// `None` for every day.
fn days(parts: &Parts) -> Option<String> {
    let mut limits = Vec::new();
    if parts.names_weekdays() {
        let plain = (!parts.weekdays.is_empty()).then(|| words::weekdays(&parts.weekdays));
        let nths =
            (!parts.nth_weekdays.is_empty()).then(|| words::nth_weekdays(&parts.nth_weekdays));
        limits.push(words::list(plain.into_iter().chain(nths)));
    }
    if !parts.month_days.is_empty() {
        let names_month = parts.frequency == Frequency::Monthly || !parts.months.is_empty();
        limits.push(
            words::month_days(&parts.month_days) + if names_month { "" } else { " of the month" },
        );
    }
    if !parts.year_days.is_empty() {
        limits.push(format!("the {} day of the year", words::ordinals(&parts.year_days)));
    }
    if !parts.weeks.is_empty() {
        limits.push(format!("days in the {} week of the year", words::ordinals(&parts.weeks)));
    }
    let days = (!limits.is_empty()).then(|| limits.join(" that are "));
    if parts.months.is_empty() {
        return days;
    }
    Some(format!("{} in {}", days.as_deref().unwrap_or("daily"), words::months(&parts.months)))
}
