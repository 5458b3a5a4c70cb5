//! Reading a cron line.

use super::Cron;
use crate::calendar::{month_named, times_of_day, weekday_named};
use crate::time_of_day::digits;
use crate::words::sorted;
use crate::{Refusal, Zone};

const MAX_BYTES: usize = 1024;

/// One field of a cron line or of a calendar event: `*`, `6,18`, a range, or `0/15`.
pub(crate) struct Field {
    name: &'static str,
    min: i32,
    max: i32,
    /// A longer step would match once and start over, which nobody means.
    max_step: i32,
    range_sign: &'static str,
    named: fn(&str) -> Option<i32>,
    /// What else the field takes, for messages.
    extras: &'static str,
}

const SECOND: Field = Field { name: "second", max_step: 60, ..Field::numbers(0, 59, "-") };
const MINUTE: Field = Field { name: "minute", ..SECOND };
const HOUR: Field = Field { name: "hour", max_step: 24, ..Field::numbers(0, 23, "-") };
const MONTH_DAY: Field =
    Field { name: "day-of-month", extras: ", L, LW", ..Field::numbers(1, 31, "-") };
const MONTH: Field = Field {
    name: "month",
    named: month_named,
    extras: ", JAN to DEC",
    ..Field::numbers(1, 12, "-")
};
const WEEKDAY: Field = Field {
    name: "day-of-week",
    named: |word| weekday_named(word).map(|day| (day + 1) % 7),
    extras: " (0 and 7 are Sunday), MON to SUN, MON#2, 5L",
    ..Field::numbers(0, 7, "-")
};

/// The zone and the rest of a line such as `CRON_TZ=Asia/Tokyo 0 9 * * *`.
pub(crate) fn split_zone(expr: &str) -> Option<(&str, &str)> {
    let rest = expr.strip_prefix("CRON_TZ=").or_else(|| expr.strip_prefix("TZ="))?;
    Some(rest.split_once(char::is_whitespace).unwrap_or((rest, "")))
}

impl Cron {
    /// The line runs in `zone`, unless it names another.
    pub fn parse(expr: &str, zone: &Zone) -> Result<Self, Refusal> {
        let (own_zone, line) = split_zone(expr).unzip();
        let expr = line.unwrap_or(expr);
        if expr.len() > MAX_BYTES {
            return Err(Refusal::new(
                "a cron line is at most 1024 bytes; use ranges and steps, as in `*/5 9-17 * * *`",
            ));
        }
        let expr = expr.trim().to_ascii_uppercase();
        let line = if expr.starts_with('@') { nickname(&expr)? } else { &expr };
        let mut fields: Vec<_> = line.split_whitespace().collect();
        if fields.len() == 5 {
            fields.insert(0, "0");
        }
        let [second, minute, hour, month_day, month, weekday] = fields[..] else {
            return Err(Refusal::new(
                "a cron line has five fields (minute, hour, day of month, month, day of week), \
                 or six with seconds first, as in `30 9 * * MON-FRI`",
            ));
        };
        let [month_day, weekday] =
            [month_day, weekday].map(|field| if field == "?" { "*" } else { field });
        let mut cron = Self {
            times: times_of_day(&HOUR.list(hour)?, &MINUTE.list(minute)?, &SECOND.list(second)?),
            months: MONTH.list(month)?,
            month_days: month_days(month_day)?,
            last_workday: month_day.split(',').any(|term| term == "LW"),
            weekdays: Vec::new(),
            nth_weekdays: Vec::new(),
            both_day_fields: month_day.starts_with('*') || weekday.starts_with('*'),
            fixed_time: !minute.starts_with('*') && !hour.starts_with('*'),
            zone: zone.clone(),
        };
        cron.read_weekdays(weekday)?;
        if let Some(name) = own_zone {
            cron.zone = Zone::chosen(name)?;
        }
        Ok(cron)
    }

    fn read_weekdays(&mut self, field: &str) -> Result<(), Refusal> {
        let monday_first = |day: i32| (day + 6) % 7;
        let (mut plain, mut nths) = (Vec::new(), Vec::new());
        for term in field.split(',') {
            if let Some(day) = term.strip_suffix("#L").or(term.strip_suffix('L')) {
                nths.push((-1, monday_first(WEEKDAY.value(day)?)));
            } else if let Some((day, nth)) = term.split_once('#') {
                let nth = digits(nth).filter(|nth| (1..=5).contains(nth)).ok_or_else(|| {
                    Refusal::new("the number after # is a week of the month from 1 to 5, as in `0 9 * * MON#2`")
                })?;
                nths.push((nth, monday_first(WEEKDAY.value(day)?)));
            } else {
                plain.extend(WEEKDAY.term(term)?.map(monday_first));
            }
        }
        (self.weekdays, self.nth_weekdays) = (sorted(plain), sorted(nths));
        Ok(())
    }
}

fn month_days(field: &str) -> Result<Vec<i32>, Refusal> {
    let mut days = Vec::new();
    for term in field.split(',').filter(|term| *term != "LW") {
        match term {
            "L" => days.push(-1),
            _ => days.extend(MONTH_DAY.term(term)?),
        }
    }
    Ok(sorted(days))
}

fn nickname(name: &str) -> Result<&'static str, Refusal> {
    Ok(match name {
        "@YEARLY" | "@ANNUALLY" => "0 0 1 1 *",
        "@MONTHLY" => "0 0 1 * *",
        "@WEEKLY" => "0 0 * * 0",
        "@DAILY" | "@MIDNIGHT" => "0 0 * * *",
        "@HOURLY" => "0 * * * *",
        _ => {
            return Err(Refusal::new(
                "unknown @ form; use @hourly, @daily, @weekly, @monthly or @yearly",
            ));
        }
    })
}

impl Field {
    pub const fn numbers(min: i32, max: i32, range_sign: &'static str) -> Self {
        Self { name: "", min, max, max_step: max, range_sign, named: |_| None, extras: "" }
    }

    /// The values in ascending order.
    pub fn list(&self, field: &str) -> Result<Vec<i32>, Refusal> {
        let mut values = Vec::new();
        for term in field.split(',') {
            values.extend(self.term(term)?);
        }
        Ok(sorted(values))
    }

    fn term(&self, term: &str) -> Result<impl Iterator<Item = i32>, Refusal> {
        let (range, step) = match term.split_once('/') {
            Some((range, step)) => (range, Some(self.step(step)?)),
            None => (term, None),
        };
        let (first, last) = match range.split_once(self.range_sign) {
            _ if range == "*" => (self.min, self.max),
            Some((first, last)) => match (self.value(first)?, self.value(last)?) {
                (first @ 1.., 0) if self.name == WEEKDAY.name => (first, 7),
                ends => ends,
            },
            None if step.is_some() => (self.value(range)?, self.max),
            None => (self.value(range)?, self.value(range)?),
        };
        if first > last {
            let name = self.name;
            return Err(Refusal::new(format!(
                "a range in the {name} field runs backwards; split it in two, as in `0 22-23,0-2 * * *`"
            )));
        }
        Ok((first..=last).step_by(step.unwrap_or(1) as usize))
    }

    fn step(&self, text: &str) -> Result<i32, Refusal> {
        let Self { name, max_step, .. } = self;
        digits(text).filter(|step| (1..=*max_step).contains(step)).ok_or_else(|| {
            Refusal::new(format!(
                "a step in the {name} field is from 1 to {max_step}, because cron starts over when the field does; \
                 for a longer period use an interval, such as `every 90 minutes`"
            ))
        })
    }

    fn value(&self, text: &str) -> Result<i32, Refusal> {
        let Self { name, min, max, extras, .. } = self;
        let value = digits(text).or_else(|| (self.named)(text));
        value.filter(|value| (*min..=*max).contains(value)).ok_or_else(|| {
            Refusal::new(format!(
                "the {name} field of a cron line takes {min} to {max}{extras}, `*`, lists, ranges and steps, \
                 as in `*/15 9-17 * * MON-FRI`"
            ))
        })
    }
}
