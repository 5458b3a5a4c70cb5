//! The value of an RRULE line: `FREQ=WEEKLY;BYDAY=TU`.

use super::lines::DateValue;
use crate::Refusal;
use crate::calendar::weekday_coded;
use crate::slots::MAX_PICKED;
use crate::time_of_day::digits;
use crate::words::sorted;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Frequency {
    Secondly,
    Minutely,
    Hourly,
    #[default]
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

/// Each frequency in the order of its enum, with its name and the unit of its periods.
const FREQUENCIES: [(Frequency, &str, &str); 7] = [
    (Frequency::Secondly, "SECONDLY", "second"),
    (Frequency::Minutely, "MINUTELY", "minute"),
    (Frequency::Hourly, "HOURLY", "hour"),
    (Frequency::Daily, "DAILY", "day"),
    (Frequency::Weekly, "WEEKLY", "week"),
    (Frequency::Monthly, "MONTHLY", "month"),
    (Frequency::Yearly, "YEARLY", "year"),
];

impl Frequency {
    fn named(name: &str) -> Result<Self, Refusal> {
        let found = FREQUENCIES.iter().find(|(_, known, _)| *known == name);
        found.map(|(frequency, ..)| *frequency).ok_or_else(|| {
            Refusal::new("FREQ is YEARLY, MONTHLY, WEEKLY, DAILY, HOURLY, MINUTELY or SECONDLY")
        })
    }

    pub fn unit(self) -> &'static str {
        FREQUENCIES[self as usize].2
    }

    /// The length of a period, if it is less than a day.
    pub fn seconds(self) -> Option<u32> {
        match self {
            Self::Secondly => Some(1),
            Self::Minutely => Some(60),
            Self::Hourly => Some(3600),
            _ => None,
        }
    }
}

/// Every list is ascending, and empty if its part is absent. Negative values count from the end.
#[derive(Default)]
pub(super) struct Parts {
    pub frequency: Frequency,
    pub interval: u32,
    pub count: Option<u32>,
    pub until: Option<DateValue>,
    /// Monday is 0, here and in the two lists of weekdays.
    pub week_start: i32,
    pub weekdays: Vec<i32>,
    /// Pairs of a position and a weekday.
    pub nth_weekdays: Vec<(i32, i32)>,
    pub months: Vec<i32>,
    pub weeks: Vec<i32>,
    pub year_days: Vec<i32>,
    pub month_days: Vec<i32>,
    pub hours: Vec<i32>,
    pub minutes: Vec<i32>,
    pub seconds: Vec<i32>,
    pub positions: Vec<i32>,
}

impl Parts {
    /// Reads upper-case text.
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let mut parts = Self { interval: 1, ..Self::default() };
        let mut seen = Vec::new();
        for part in text.split(';').filter(|part| !part.is_empty()) {
            let (name, value) = part.split_once('=').unwrap_or_default();
            parts.set(name, value)?;
            if seen.contains(&name) {
                return Err(Refusal::new(
                    "a part of the RRULE is given twice; list its values, as in BYDAY=MO,FR",
                ));
            }
            seen.push(name);
        }
        if !seen.contains(&"FREQ") {
            return Err(Refusal::new(
                "an RRULE needs FREQ, as in `FREQ=DAILY;BYHOUR=9;BYMINUTE=0`",
            ));
        }
        if !parts.nth_weekdays.is_empty() && parts.frequency < Frequency::Monthly {
            return Err(Refusal::new(
                "a numbered BYDAY needs a month or a year, as in `FREQ=MONTHLY;BYDAY=1MO`",
            ));
        }
        if parts.positions.len() > MAX_PICKED && parts.frequency > Frequency::Daily {
            let message = format!(
                "BYSETPOS takes at most {MAX_PICKED} values in a weekly, monthly or yearly rule"
            );
            return Err(Refusal::new(message));
        }
        Ok(parts)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), Refusal> {
        match name {
            "FREQ" => self.frequency = Frequency::named(value)?,
            "INTERVAL" => self.interval = positive(name, value)?,
            "COUNT" => self.count = Some(positive(name, value)?),
            "UNTIL" => self.until = Some(DateValue::parse(value, None)?),
            "WKST" => self.week_start = weekday_coded(value).ok_or_else(|| Refusal::new("WKST is a day, such as MO or SU"))?,
            "BYDAY" => self.set_weekdays(value).ok_or_else(|| {
                Refusal::new("BYDAY lists MO, TU, WE, TH, FR, SA or SU, each with an optional position: 1MO, -1FR")
            })?,
            "BYMONTH" => self.months = numbers(name, value, 1, 12)?,
            "BYWEEKNO" => self.weeks = numbers(name, value, -53, 53)?,
            "BYYEARDAY" => self.year_days = numbers(name, value, -366, 366)?,
            "BYMONTHDAY" => self.month_days = numbers(name, value, -31, 31)?,
            "BYHOUR" => self.hours = numbers(name, value, 0, 23)?,
            "BYMINUTE" => self.minutes = numbers(name, value, 0, 59)?,
            "BYSECOND" => self.seconds = numbers(name, value, 0, 59)?,
            "BYSETPOS" => self.positions = numbers(name, value, -366, 366)?,
            _ => {
                return Err(Refusal::new(
                    "unknown part in the RRULE; use NAME=VALUE with FREQ, INTERVAL, COUNT, UNTIL, WKST, BYMONTH, \
                     BYWEEKNO, BYYEARDAY, BYMONTHDAY, BYDAY, BYHOUR, BYMINUTE, BYSECOND or BYSETPOS",
                ));
            }
        }
        Ok(())
    }

    fn set_weekdays(&mut self, value: &str) -> Option<()> {
        let (mut plain, mut nths) = (Vec::new(), Vec::new());
        for item in value.split(',') {
            match item.split_at_checked(item.len().checked_sub(2)?)? {
                ("", code) => plain.push(weekday_coded(code)?),
                (nth, code) => nths.push((number(nth, -53, 53)?, weekday_coded(code)?)),
            }
        }
        (self.weekdays, self.nth_weekdays) = (sorted(plain), sorted(nths));
        Some(())
    }

    pub fn names_weekdays(&self) -> bool {
        !(self.weekdays.is_empty() && self.nth_weekdays.is_empty())
    }

    /// Whether the position in `1MO` is within the month, and not within the year.
    pub fn counts_in_month(&self) -> bool {
        self.frequency == Frequency::Monthly || !self.months.is_empty()
    }
}

fn positive(name: &str, value: &str) -> Result<u32, Refusal> {
    let refuse =
        || Refusal::new(format!("{name} is a whole number from 1 to {}, as in {name}=2", u32::MAX));
    digits(value).filter(|&n| n > 0).ok_or_else(refuse)
}

/// Where values may count from the end, there is no zero.
fn number(text: &str, min: i32, max: i32) -> Option<i32> {
    text.parse().ok().filter(|&n| (min..=max).contains(&n) && (n != 0 || min == 0))
}

fn numbers(name: &str, value: &str, min: i32, max: i32) -> Result<Vec<i32>, Refusal> {
    let values: Option<Vec<_>> = value.split(',').map(|text| number(text, min, max)).collect();
    values.map(sorted).ok_or_else(|| {
        let range = if min < 0 {
            format!("1 to {max}, or -1 to {min} from the end")
        } else {
            format!("{min} to {max}")
        };
        Refusal::new(format!("{name} lists numbers from {range}, as in {name}=1,2"))
    })
}
