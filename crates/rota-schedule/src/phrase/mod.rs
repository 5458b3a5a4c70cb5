//! Phrases as people type them.
//!
//! A phrase is a sequence of clauses in any order. `tokens` splits the text, `grammar` collects the
//! clauses into a [`Phrase`], and `once` or `recurring` gives that a meaning. Every word must belong
//! to a clause and every clause must be used, so nothing that was said is dropped.

mod clock;
mod days;
mod grammar;
mod length;
mod once;
mod recurring;
mod render;
mod tokens;
mod within;

use jiff::Timestamp;
use jiff::civil::Date;

use self::clock::{Clock, DayPart};
use self::length::Length;
use self::within::Within;
use crate::proposal::Proposal;
use crate::{Refusal, Rule, Zone};

const MAX_BYTES: usize = 500;

/// The time of a day that is named without one: 09:00.
const USUAL_TIME: u32 = 9 * 3600;

/// What the clauses said. Weekdays count from Monday as 0, and negative positions from the end.
#[derive(Default)]
struct Phrase {
    /// "in 2 hours".
    wait: Option<Length>,
    /// "every 2 weeks", "daily".
    cadence: Option<Length>,
    /// "twice a day".
    per_period: Option<usize>,
    /// "every", or a plural such as "Mondays".
    repeats: bool,
    /// "of the month".
    of_month: bool,
    /// "of every quarter" or "of the year": how many months that is.
    of_months: Option<i32>,
    /// "once", "this" or "next".
    single: bool,
    /// "next", which rules out today.
    next: bool,
    /// "this", which rules out next week.
    this: bool,

    days_ahead: Option<i32>,
    /// "next week".
    within: Option<Within>,
    /// "next working day".
    next_workday: bool,
    date: Option<Date>,
    year: Option<i16>,
    months: Vec<i32>,
    month_days: Vec<i32>,
    weekdays: Vec<i32>,
    /// "except Sundays".
    not_weekdays: Vec<i32>,
    /// "first Monday", as position and weekday.
    nth_weekdays: Vec<(i32, i32)>,
    /// "last working day".
    nth_workdays: Vec<i32>,

    times: Vec<Clock>,
    part: Option<DayPart>,
    /// "from 9 to 17".
    window: Option<(Clock, Clock)>,
    /// "at :15", "on the hour".
    minutes: Vec<u32>,

    starting: Option<Box<Phrase>>,
    until: Option<Box<Phrase>>,
    /// "for 5 days".
    lasting: Option<Length>,
}

pub(crate) fn read(text: &str, zone: &Zone, now: Timestamp) -> Result<Proposal, Refusal> {
    if text.len() > MAX_BYTES {
        return Err(Refusal::new(
            "a phrase is at most 500 bytes; say only when, such as `weekdays at 09:00`",
        ));
    }
    let (text, named) = split_zone(text)?;
    let phrase = grammar::parse(&tokens::split(text)?)?;
    if !phrase.recurs() {
        let at = once::instant(&phrase, named.as_ref().unwrap_or(zone), now, USUAL_TIME)?;
        return Ok(Proposal::Complete(Rule::Once { at }));
    }
    if named.is_some_and(|named| named != *zone) {
        return Err(zone_in_phrase());
    }
    recurring::proposal(&phrase, zone, now)
}

/// The weekdays that `text` names, if it says nothing else. Monday is 0.
pub(crate) fn weekdays(text: &str) -> Option<Vec<u8>> {
    let tokens = tokens::split(text).ok()?;
    Some(days::only_weekdays(tokens::Cursor(&tokens))?.into_iter().map(|day| day as u8).collect())
}

/// Takes a zone off the end: "… UTC", "… in Asia/Tokyo", "… (Europe/Berlin)".
fn split_zone(text: &str) -> Result<(&str, Option<Zone>), Refusal> {
    let Some((rest, last)) = text.rsplit_once(char::is_whitespace) else { return Ok((text, None)) };
    let bracketed = last.strip_prefix('(').and_then(|last| last.strip_suffix(')'));
    let name = bracketed.unwrap_or(last);
    let region = name.split_once('/').map(|(region, _)| region);
    let is_place = region
        .is_some_and(|region| tokens::is_unknown_word(region) && !name.contains(char::is_numeric));
    let is_utc = ["utc", "gmt"].iter().any(|utc| name.eq_ignore_ascii_case(utc));
    if !(bracketed.is_some() || is_place || is_utc) {
        return Ok((text, None));
    }
    let name = if is_utc { "UTC" } else { name };
    Ok((rest.strip_suffix(" in").unwrap_or(rest), Some(Zone::named(name)?)))
}

fn zone_in_phrase() -> Refusal {
    Refusal::new(
        "leave the zone out of the phrase, and give it as the plan's timezone, such as America/New_York",
    )
}

impl Phrase {
    fn recurs(&self) -> bool {
        self.repeats
            || self.cadence.is_some()
            || self.weekdays.len() > 1
            || self.month_days.len() > 1
            || self.months.len() > 1
            || self.window.is_some()
            || !self.not_weekdays.is_empty()
            || !self.nth_workdays.is_empty()
            || self.nth_weekdays.len() > 1
            || (self.months.is_empty()
                && self.within.is_none()
                && (!self.nth_weekdays.is_empty() || self.month_days.iter().any(|&day| day < 0)))
            || (self.times.len() > 1 && !self.names_days())
    }

    /// Whether it names a day that comes only once.
    fn is_dated(&self) -> bool {
        self.wait.is_some()
            || self.days_ahead.is_some()
            || self.date.is_some()
            || self.year.is_some()
    }

    fn names_day_in_month(&self) -> bool {
        !(self.month_days.is_empty()
            && self.nth_weekdays.is_empty()
            && self.nth_workdays.is_empty())
    }

    fn names_days(&self) -> bool {
        self.is_dated()
            || self.within.is_some()
            || self.next_workday
            || self.names_day_in_month()
            || !(self.months.is_empty() && self.weekdays.is_empty() && self.not_weekdays.is_empty())
    }

    fn names_times(&self) -> bool {
        self.part.is_some()
            || self.window.is_some()
            || !(self.times.is_empty() && self.minutes.is_empty())
    }
}

fn contradiction() -> Refusal {
    Refusal::new(
        "the parts of the phrase do not make one rule; give one time, such as `friday at 17:00`, \
         or one pattern, such as `every 2 weeks on monday at 09:00`",
    )
}

/// Fills a clause that may be said only once, or twice alike.
fn set<T: PartialEq>(clause: &mut Option<T>, value: T) -> Result<(), Refusal> {
    if clause.as_ref().is_some_and(|old| *old != value) {
        return Err(contradiction());
    }
    *clause = Some(value);
    Ok(())
}
