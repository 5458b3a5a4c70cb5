//! Days and times as plain numbers, so that searching fifty years of them takes milliseconds.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

use crate::zone::from_second;

pub(crate) const DAY: i64 = 86_400;
pub(crate) const YEAR: i64 = 31_556_952;

pub(crate) const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
pub(crate) const WEEKDAY_CODES: [&str; 7] = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];
#[rustfmt::skip]
pub(crate) const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
];

/// The weekday that `word` names or abbreviates. Monday is 0.
pub(crate) fn weekday_named(word: &str) -> Option<i32> {
    abbreviated(word, &WEEKDAYS)
}

/// The weekday that `word` names in two letters.
pub(crate) fn weekday_coded(word: &str) -> Option<i32> {
    (0..).zip(WEEKDAY_CODES).find_map(|(day, code)| code.eq_ignore_ascii_case(word).then_some(day))
}

pub(crate) fn weekday_of(date: Date) -> i32 {
    date.weekday().to_monday_zero_offset().into()
}

/// The weekdays from `first` through `last`, which may be in the next week.
pub(crate) fn weekday_range(first: i32, last: i32) -> Vec<i32> {
    (0..=(last - first).rem_euclid(7)).map(|step| (first + step) % 7).collect()
}

/// The month that `word` names or abbreviates. January is 1.
pub(crate) fn month_named(word: &str) -> Option<i32> {
    abbreviated(word, &MONTHS).map(|index| index + 1)
}

fn abbreviated(word: &str, names: &[&str]) -> Option<i32> {
    let matches = |name: &str| {
        word.len() >= 3 && name.get(..word.len()).is_some_and(|s| s.eq_ignore_ascii_case(word))
    };
    (0..).zip(names).find_map(|(index, name)| matches(name).then_some(index))
}

pub(crate) fn second_of_day(time: Time) -> u32 {
    (i32::from(time.hour()) * 3600 + i32::from(time.minute()) * 60 + i32::from(time.second()))
        .unsigned_abs()
}

/// The wall-clock reading that is `second` seconds after 1970-01-01 00:00.
pub(crate) fn wall_clock(second: i64) -> Option<DateTime> {
    from_second(second).map(|at| Offset::UTC.to_datetime(at))
}

/// The inverse of [`wall_clock`].
pub(crate) fn wall_second(local: DateTime) -> i64 {
    Day::of(local.date()).number * DAY + i64::from(second_of_day(local.time()))
}

/// Every combination of the given hours, minutes and seconds, in order, as seconds of the day.
pub(crate) fn times_of_day(hours: &[i32], minutes: &[i32], seconds: &[i32]) -> Vec<u32> {
    let mut times = Vec::with_capacity(hours.len() * minutes.len() * seconds.len());
    for hour in hours {
        for minute in minutes {
            let start = hour * 3600 + minute * 60;
            times.extend(seconds.iter().map(|second| (start + second).unsigned_abs()));
        }
    }
    times
}

/// A date with everything that rules ask of it worked out.
#[derive(Clone, Copy)]
pub(crate) struct Day {
    /// Days since 1970-01-01.
    pub number: i64,
    pub year: i32,
    pub month: i32,
    pub of_month: i32,
    pub of_year: i32,
    /// Monday is 0.
    pub weekday: i32,
    pub month_length: i32,
}

impl Day {
    pub fn numbered(number: i64) -> Option<Self> {
        wall_clock(number * DAY).map(|midnight| Self::of(midnight.date()))
    }

    pub fn of(date: Date) -> Self {
        Self {
            number: date.duration_since(Date::constant(1970, 1, 1)).as_secs() / DAY,
            year: date.year().into(),
            month: date.month().into(),
            of_month: date.day().into(),
            of_year: date.day_of_year().into(),
            weekday: weekday_of(date),
            month_length: date.days_in_month().into(),
        }
    }

    pub fn advance(&mut self) {
        self.number += 1;
        self.weekday = (self.weekday + 1) % 7;
        self.of_year += 1;
        self.of_month += 1;
        if self.of_month > self.month_length {
            self.of_month = 1;
            self.month += 1;
            if self.month > 12 {
                (self.year, self.month, self.of_year) = (self.year + 1, 1, 1);
            }
            self.month_length = match self.month {
                2 => year_length(self.year) - 337,
                4 | 6 | 9 | 11 => 30,
                _ => 31,
            };
        }
    }
}

pub(crate) fn year_length(year: i32) -> i32 {
    if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) { 366 } else { 365 }
}

/// Which of its weekday the `day`th of `length` days is, from the start (1) and from the end (-1).
pub(crate) fn nth_week(day: i32, length: i32) -> [i32; 2] {
    [(day - 1) / 7 + 1, -((length - day) / 7 + 1)]
}
