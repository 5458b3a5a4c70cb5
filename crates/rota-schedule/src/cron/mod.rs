//! Cron lines as Debian reads them. Daily and weekly rules are the simplest of them.

mod parse;

use std::ops::ControlFlow::{self, Continue};

pub(crate) use self::parse::{Field, split_zone};
use crate::calendar::{DAY, Day, nth_week};
use crate::slots::{Batch, HORIZON, Slots, Visit};
use crate::wall::Pattern;
use crate::{TimeOfDay, Zone, words};

/// Every list is ascending.
pub(crate) struct Cron {
    /// Seconds of the day.
    times: Vec<u32>,
    months: Vec<i32>,
    /// -1 is the last day.
    month_days: Vec<i32>,
    /// `LW`: the month's last day from Monday to Friday.
    last_workday: bool,
    /// Monday is 0.
    weekdays: Vec<i32>,
    /// Pairs of a position in the month (-1 is the last) and a weekday.
    nth_weekdays: Vec<(i32, i32)>,
    /// Whether a day must match both day fields, which is so if either starts with `*`.
    both_day_fields: bool,
    fixed_time: bool,
    zone: Zone,
}

impl Cron {
    pub fn weekly(at: TimeOfDay, weekdays: &[u8], zone: &Zone) -> Self {
        Self {
            times: vec![at.second_of_day()],
            months: (1..=12).collect(),
            month_days: (1..=31).collect(),
            last_workday: false,
            weekdays: words::sorted(weekdays.iter().map(|&day| day.into())),
            nth_weekdays: Vec::new(),
            both_day_fields: true,
            fixed_time: true,
            zone: zone.clone(),
        }
    }

    fn runs_on(&self, day: &Day) -> bool {
        if !self.months.contains(&day.month) {
            return false;
        }
        let days_left = day.month_length - day.of_month;
        let by_date = self.month_days.contains(&day.of_month)
            || (days_left == 0 && self.month_days.contains(&-1))
            || (self.last_workday && matches!((day.weekday, days_left), (0..=4, 0) | (4, 1 | 2)));
        let nths = nth_week(day.of_month, day.month_length);
        let by_weekday = self.weekdays.contains(&day.weekday)
            || nths.iter().any(|&nth| self.nth_weekdays.contains(&(nth, day.weekday)));
        if self.both_day_fields { by_date && by_weekday } else { by_date || by_weekday }
    }

    /// `None` for every day.
    fn days_text(&self) -> Option<String> {
        let months = (self.months.len() < 12).then(|| words::months(&self.months));
        let of_months = |days: String| match &months {
            Some(months) => format!("{days} of every {months}"),
            None => format!("{days} of the month"),
        };
        let in_months =
            |days: String| days + &months.as_ref().map(|m| format!(" in {m}")).unwrap_or_default();
        let either = |parts: [Option<String>; 2]| words::list(parts.into_iter().flatten());

        let dates = (self.month_days.iter().filter(|&&day| day > 0).count() < 31).then(|| {
            let numbered =
                (!self.month_days.is_empty()).then(|| words::month_days(&self.month_days));
            of_months(either([numbered, self.last_workday.then(|| "the last weekday".into())]))
        });
        let weekdays = (self.weekdays.len() < 7).then(|| {
            either([
                (!self.weekdays.is_empty()).then(|| in_months(words::weekdays(&self.weekdays))),
                (!self.nth_weekdays.is_empty())
                    .then(|| of_months(words::nth_weekdays(&self.nth_weekdays))),
            ])
        });
        match (dates, weekdays, self.both_day_fields) {
            (Some(dates), Some(weekdays), true) => {
                Some(format!("{weekdays}, but only on {dates},"))
            }
            (Some(dates), Some(weekdays), false) => Some(format!("{dates}, and also {weekdays},")),
            (Some(days), None, true) | (None, Some(days), true) => Some(days),
            _ => months.map(|months| format!("daily in {months}")),
        }
    }
}

impl Pattern for Cron {
    fn walk_days(&self, mut day: Day, last: i64, visit: Visit<'_>) -> ControlFlow<()> {
        while day.number <= last {
            if self.runs_on(&day) {
                visit(Batch { base: day.number * DAY, offsets: &self.times })?;
            }
            day.advance();
        }
        Continue(())
    }

    fn is_fixed_time(&self) -> bool {
        self.fixed_time
    }
}

impl Slots for Cron {
    fn walk(&self, from: i64, through: i64, visit: Visit<'_>) -> ControlFlow<()> {
        self.walk_in(&self.zone, from, through.min(from + HORIZON), visit)
    }

    fn zone(&self) -> &Zone {
        &self.zone
    }

    fn text(&self) -> String {
        words::days_and_times(self.days_text(), &self.times)
    }
}
