//! Phrases as people type them.
//!
//! A phrase is a sequence of clauses in any order. `tokens` splits the text, `grammar` collects the
//! clauses into a [`Phrase`], and `once` or `recurring` gives that a meaning. Every word must belong
//! to a clause and every clause must be used, so nothing that was said is dropped.

mod bounds;
mod calendar_event;
mod clock;
mod counted;
mod days;
mod grammar;
mod length;
mod named_zone;
mod once;
mod recurring;
mod render;
mod tokens;
mod within;

use jiff::Timestamp;
use jiff::civil::Date;

pub(crate) use self::calendar_event::is_certain as is_calendar_event;
use self::clock::{Clock, DayPart};
use self::length::Length;
use self::within::Within;
use crate::calendar::weekday_of;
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

    /// "tomorrow", "in 3 business days".
    days_ahead: Option<i32>,
    /// "next week".
    within: Option<Within>,
    /// "next working day".
    next_workday: bool,
    date: Option<Date>,
    year: Option<i16>,
    months: Vec<i32>,
    /// "except in July".
    not_months: Vec<i32>,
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
    /// "5 times".
    count: Option<u32>,
    /// It starts on a named day, so its days and weeks are the calendar's and not real time.
    follows_the_clock: bool,
}

pub(crate) fn read(text: &str, zone: &Zone, now: Timestamp) -> Result<Proposal, Refusal> {
    if text.len() > MAX_BYTES {
        return Err(Refusal::new(
            "a phrase is at most 500 bytes; say only when, such as `weekdays at 09:00`",
        ));
    }
    let (text, named) = named_zone::split(text)?;
    let named = named.filter(|named| named != zone);
    let zone = named.as_ref().unwrap_or(zone);
    if let Some(rule) = calendar_event::read(text) {
        return rule?.proposal((zone, named.is_some()), None, None);
    }
    let mut phrase = grammar::parse(&tokens::split(text)?, weekday_of(zone.date(now)))?;
    if !phrase.recurs() {
        let at = once::instant(&phrase, zone, now, USUAL_TIME)?;
        return Ok(Proposal::Complete(Rule::Once { at }));
    }
    bounds::complete(&mut phrase, zone, now)?;
    recurring::proposal(&phrase, (zone, named.is_some()), now)
}

/// The weekdays that `text` names, if it says nothing else. Monday is 0.
pub(crate) fn weekdays(text: &str) -> Option<Vec<u8>> {
    let tokens = tokens::split(text).ok()?;
    Some(days::only_weekdays(tokens::Cursor(&tokens))?.into_iter().map(|day| day as u8).collect())
}

fn zone_in_phrase() -> Refusal {
    Refusal::new(
        "that does not name one zone; end the phrase with a name such as America/New_York, or give \
         that as the plan's timezone",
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
            || !self.not_months.is_empty()
            || self.count.is_some()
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

    /// Each position in a month that it names, be that of a day, a weekday or a working day.
    fn positions(&self) -> impl Iterator<Item = i32> {
        let nths = self.nth_weekdays.iter().map(|(nth, _)| nth);
        self.month_days.iter().chain(&self.nth_workdays).chain(nths).copied()
    }

    fn names_day_in_month(&self) -> bool {
        self.positions().next().is_some()
    }

    fn names_days(&self) -> bool {
        self.is_dated()
            || self.within.is_some()
            || self.next_workday
            || !self.not_months.is_empty()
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
