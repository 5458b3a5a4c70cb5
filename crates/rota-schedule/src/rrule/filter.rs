//! The BY parts that choose days, as tables: a rule that never fires is asked about every day for decades.

use super::parts::Parts;
use crate::calendar::{Day, nth_week, year_length};

/// A part that is absent is `None`, and allows every day.
pub(super) struct DayFilter {
    months: Option<Members>,
    month_days: Option<Members>,
    year_days: Option<Members>,
    weeks: Option<Members>,
    /// BYDAY, as seven times the position plus the weekday. No position is position 0.
    weekdays: Option<Members>,
    counts_in_month: bool,
    week_start: i32,
}

impl DayFilter {
    pub fn new(parts: &Parts) -> Self {
        let nths = parts.nth_weekdays.iter().map(|(nth, weekday)| nth * 7 + weekday);
        Self {
            months: Members::of(&parts.months),
            month_days: Members::of(&parts.month_days),
            year_days: Members::of(&parts.year_days),
            weeks: Members::of(&parts.weeks),
            weekdays: Members::of(&nths.chain(parts.weekdays.iter().copied()).collect::<Vec<_>>()),
            counts_in_month: parts.counts_in_month(),
            week_start: parts.week_start,
        }
    }

    pub fn allows(&self, day: &Day) -> bool {
        let in_month = (day.of_month, day.month_length);
        let in_year = || (day.of_year, year_length(day.year));
        let from_either_end =
            |days: &Members, (n, length): (i32, i32)| days.has(n) || days.has(n - length - 1);
        self.months.as_ref().is_none_or(|months| months.has(day.month))
            && self.month_days.as_ref().is_none_or(|days| from_either_end(days, in_month))
            && self.year_days.as_ref().is_none_or(|days| from_either_end(days, in_year()))
            && self.weekdays.as_ref().is_none_or(|days| {
                let (n, length) = if self.counts_in_month { in_month } else { in_year() };
                let (nth, from_end) = nth_week(n, length);
                days.has(day.weekday)
                    || days.has(nth * 7 + day.weekday)
                    || days.has(from_end * 7 + day.weekday)
            })
            && self.weeks.as_ref().is_none_or(|weeks| {
                let (week, from_end) = week_of_year(day, self.week_start);
                weeks.has(week) || weeks.has(from_end)
            })
    }
}

/// Beyond every value in a table, the furthest being the 53rd Sunday.
const REACH: i32 = 54 * 7;

struct Members(Box<[bool; 2 * REACH as usize]>);

impl Members {
    fn of(values: &[i32]) -> Option<Self> {
        let mut table = Box::new([false; 2 * REACH as usize]);
        for value in values {
            table[(value + REACH) as usize] = true;
        }
        (!values.is_empty()).then_some(Self(table))
    }

    fn has(&self, value: i32) -> bool {
        self.0[(value + REACH) as usize]
    }
}

/// The week's number from the start and from the end of the year that holds its fourth day.
fn week_of_year(day: &Day, week_start: i32) -> (i32, i32) {
    let fourth = day.of_year + 3 - (day.weekday - week_start).rem_euclid(7);
    if fourth < 1 {
        nth_week(fourth + year_length(day.year - 1), year_length(day.year - 1))
    } else if fourth > year_length(day.year) {
        nth_week(fourth - year_length(day.year), year_length(day.year + 1))
    } else {
        nth_week(fourth, year_length(day.year))
    }
}
