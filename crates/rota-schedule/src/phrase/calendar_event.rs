//! systemd's calendar events, such as `Mon..Fri *-*-* 07:30:00`.

use super::length::Length;
use super::render::Recurring;
use super::tokens::weekday_word;
use crate::Refusal;
use crate::calendar::{times_of_day, weekday_range};
use crate::cron::Field;
use crate::time_of_day::digits;
use crate::words::sorted;

const KEY: &str = "OnCalendar=";

/// `None` if the text is no calendar event. Without the key or a `*` it may also be a phrase, so it
/// is one only if all of it can be read as one and it has a form that phrases lack.
pub(super) fn read(text: &str) -> Option<Result<Recurring, Refusal>> {
    let is_certain = is_certain(text);
    let text = text.strip_prefix(KEY).unwrap_or(text).trim();
    let (days, time) = text.rsplit_once(' ').unwrap_or(("", text));
    let (hours, rest) = time.split_once(':').unwrap_or_default();
    // To systemd `9:00..17:00` is a range of minutes, which nobody who types it means.
    let has_own_form = !hours.is_empty()
        && !rest.contains(['.', ','])
        && (days.contains("..") || !days.is_empty() && hours.contains([',', '.']));
    match event(shorthand(text)) {
        Some(rule) if is_certain || has_own_form => Some(Ok(rule)),
        _ if is_certain => Some(Err(Refusal::new(
            "could not read the calendar event; write weekdays, a date in any year and a time, \
             such as `Mon..Fri *-*-* 07:30`",
        ))),
        _ => None,
    }
}

/// A cron line has stars too, but no colon and no star in a range.
pub(crate) fn is_certain(text: &str) -> bool {
    text.starts_with(KEY)
        || text.contains('*') && [":", "*-*", "*~"].iter().any(|sign| text.contains(sign))
        || text.starts_with("*-")
}

fn shorthand(text: &str) -> &str {
    match text {
        "minutely" => "*:*",
        "hourly" => "*:00",
        "daily" => "00:00",
        "weekly" => "Mon",
        "monthly" => "*-*-01",
        "quarterly" => "*-01,04,07,10-01",
        "semiannually" => "*-01,07-01",
        "yearly" | "annually" => "*-01-01",
        other => other,
    }
}

fn event(text: &str) -> Option<Recurring> {
    let mut words = text.split_whitespace().peekable();
    words.peek()?;
    let weekdays = words.next_if(|word| word.starts_with(char::is_alphabetic));
    let date = words.next_if(|word| !word.contains(':')).unwrap_or("*-*-*");
    let time = words.next().unwrap_or("00:00");
    if words.next().is_some() {
        return None;
    }
    let (hour, minute, second) = match time.split(':').collect::<Vec<_>>()[..] {
        [hour, minute] => (hour, minute, "0"),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let (months, month_days) = months_and_days(date)?;
    let hours = values(hour, 0, 23)?;
    Some(Recurring {
        // What runs in every hour follows real time when the clocks change.
        cadence: (hour == "*").then_some(Length::Millis(3_600_000)),
        months,
        month_days,
        weekdays: weekdays.map_or(Some(Vec::new()), weekdays_in)?,
        nth_weekdays: Vec::new(),
        nth_workdays: Vec::new(),
        times: times_of_day(&hours, &values(minute, 0, 59)?, &values(second, 0, 59)?),
        count: None,
    })
}

/// Each list is empty where it would hold every value. After `~`, days count from the month's end.
fn months_and_days(date: &str) -> Option<(Vec<i32>, Vec<i32>)> {
    let (rest, day) = date.rsplit_once(['-', '~'])?;
    let month = rest.strip_prefix("*-").unwrap_or(rest);
    let listed = |field: &str, max| match field {
        "*" => Some(Vec::new()),
        _ => values(field, 1, max),
    };
    let days = match day.split_once('/') {
        _ if !date.contains('~') => listed(day, 31)?,
        // A step goes forward in time, and so down to the last day.
        Some((first, step)) => {
            let first: i32 = digits(first).filter(|first| (1..=28).contains(first))?;
            (-first..0).step_by(digits::<u32>(step).filter(|step| *step > 0)? as usize).collect()
        }
        None => sorted(listed(day, 28)?.into_iter().map(|day| -day)),
    };
    Some((listed(month, 12)?, days))
}

fn weekdays_in(list: &str) -> Option<Vec<i32>> {
    let mut days = Vec::new();
    for term in list.trim_end_matches(',').split(',') {
        let (first, last) = term.split_once("..").or(term.split_once('-')).unwrap_or((term, term));
        days.extend(weekday_range(weekday_word(first)?, weekday_word(last)?));
    }
    Some(sorted(days))
}

fn values(field: &str, min: i32, max: i32) -> Option<Vec<i32>> {
    Field::numbers(min, max, "..").list(field).ok()
}
