//! The BY parts that choose days.

use super::parts::Parts;
use crate::calendar::{Day, nth_week, year_length};

/// A part that is absent allows every day.
pub(super) fn allows(parts: &Parts, day: &Day) -> bool {
    let in_month = (day.of_month, day.month_length);
    let in_year = (day.of_year, year_length(day.year));
    let from_either_end = |(nth, length): (i32, i32)| [nth, nth - length - 1];
    let is_nth_weekday = || {
        let (nth, length) = if parts.counts_in_month() { in_month } else { in_year };
        has_any(&parts.nth_weekdays, nth_week(nth, length).map(|nth| (nth, day.weekday)))
    };
    (parts.months.is_empty() || parts.months.contains(&day.month))
        && (parts.month_days.is_empty() || has_any(&parts.month_days, from_either_end(in_month)))
        && (parts.year_days.is_empty() || has_any(&parts.year_days, from_either_end(in_year)))
        && (!parts.names_weekdays() || parts.weekdays.contains(&day.weekday) || is_nth_weekday())
        && (parts.weeks.is_empty() || has_any(&parts.weeks, week_of_year(day, parts.week_start)))
}

/// A rule that never fires is asked about every day for decades, so long lists are not scanned.
fn has_any<T: Ord>(ascending: &[T], values: [T; 2]) -> bool {
    values.iter().any(|value| ascending.binary_search(value).is_ok())
}

/// The week's number from the start and from the end of the year that holds its fourth day.
fn week_of_year(day: &Day, week_start: i32) -> [i32; 2] {
    let fourth = day.of_year + 3 - (day.weekday - week_start).rem_euclid(7);
    if fourth < 1 {
        nth_week(fourth + year_length(day.year - 1), year_length(day.year - 1))
    } else if fourth > year_length(day.year) {
        nth_week(fourth - year_length(day.year), year_length(day.year + 1))
    } else {
        nth_week(fourth, year_length(day.year))
    }
}
