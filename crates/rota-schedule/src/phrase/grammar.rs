//! Collects the clauses of a phrase.

use super::clock::{self, Clock, DayPart};
use super::length::{Length, length, unit};
use super::tokens::{Cursor, Token, unreadable};
use super::{Phrase, contradiction, counted, days, set, within, zone_in_phrase};
use crate::Refusal;
use crate::time_of_day::digits;
use crate::words::sorted;

const STARTING: &str = "starting from|starting|beginning|from";
const UNTIL: &str = "until|ending";
const ZONE_ABBREVIATIONS: &str =
    "utc|gmt|z|et|est|edt|ct|cst|cdt|mt|mst|mdt|pt|pst|pdt|bst|cet|cest|ist|jst|aest|aedt";

/// `today` is the present weekday.
pub(super) fn parse(tokens: &[Token], today: i32) -> Result<Phrase, Refusal> {
    let mut c = Cursor(tokens);
    c.eat("please");
    c.eat("run|repeat");
    let mut alone = c;
    let is_amount = length(&mut alone).is_some()
        || alone.integer().is_some()
        || days::ordinal(&mut alone).is_some();
    if is_amount && alone.0.is_empty() {
        return Err(Refusal::new(
            "an amount alone is ambiguous; write `in 30m` to run once, `every 30m` to repeat, or `at 09:00`",
        ));
    }
    let mut phrase = clauses(&mut c, today)?;
    while let Some(place) = c.place() {
        if let Some(lasting) = c.attempt(|c| c.expect("for the next|for").and_then(|()| length(c)))
        {
            set(&mut phrase.lasting, lasting)?;
            continue;
        }
        // In "July 1 to July 10" the first date was not read as a start.
        let may_end =
            phrase.starting.is_some() || (phrase.months.is_empty() && phrase.month_days.is_empty());
        let bound = match () {
            () if c.eat(STARTING) => &mut phrase.starting,
            () if c.eat(UNTIL) => &mut phrase.until,
            () if may_end && c.attempt(to_a_day).is_some() => &mut phrase.until,
            () if is_zone(c) => return Err(zone_in_phrase()),
            () => return Err(unreadable(place)),
        };
        let mut day = clauses(&mut c, today)?;
        let count = day.count.take();
        if bound.replace(Box::new(day)).is_some() {
            return Err(contradiction());
        }
        count.map_or(Ok(()), |count| set(&mut phrase.count, count))?;
    }
    if let Some(start) = &mut phrase.starting
        && let Some(within) = start.within
    {
        within.begin(start);
    }
    Ok(phrase)
}

/// Takes the "to" or "through" before a last day.
fn to_a_day(c: &mut Cursor<'_>) -> Option<()> {
    c.expect("to")?;
    let (mut ahead, mut end) = (*c, Phrase::default());
    ahead.eat("next|this");
    days::clause(&mut ahead, &mut end).ok()?.then_some(())
}

/// "EST", "UTC+2", "New York time".
fn is_zone(mut c: Cursor<'_>) -> bool {
    let mut last = Cursor(&c.0[c.0.len().saturating_sub(1)..]);
    if c.eat(ZONE_ABBREVIATIONS) {
        return c.number().is_none();
    }
    c.0.len() > 1 && last.eat("time") && c.word(Some).is_some_and(|word| word != "in")
}

/// Reads clauses for as long as there are any. Each turn of the loop takes at least one token.
fn clauses(c: &mut Cursor<'_>, today: i32) -> Result<Phrase, Refusal> {
    let mut phrase = Phrase::default();
    while wait(c, &mut phrase, today)?
        || minutes(c, &mut phrase)
        || within::clause(c, &mut phrase)?
        || cadence(c, &mut phrase)?
        || count(c, &mut phrase)?
        || days::clause(c, &mut phrase)?
        || times(c, &mut phrase)?
        || marker(c, &mut phrase)
        || filler(c)
    {}
    within::name_months(&mut phrase)?;
    for list in
        [&mut phrase.months, &mut phrase.month_days, &mut phrase.weekdays, &mut phrase.nth_workdays]
    {
        *list = sorted(list.iter().copied());
    }
    Ok(phrase)
}

/// "now", "in 2 hours", "10 minutes from now".
fn wait(c: &mut Cursor<'_>, phrase: &mut Phrase, today: i32) -> Result<bool, Refusal> {
    if c.attempt(|c| length(c).filter(|_| c.eat("ago"))).is_some() {
        return Err(Refusal::new("that time has passed; give a later one, such as `in 2 hours`"));
    }
    if let Some(days) = counted::days_ahead(c, today) {
        return set(&mut phrase.days_ahead, days).map(|()| true);
    }
    let wait = c.attempt(|c| {
        if c.eat("now|right now|immediately|asap") {
            return Some(if c.eat("plus") { length(c)? } else { Length::Millis(0) });
        }
        let introduced = c.eat("in|after|plus");
        length(c).filter(|_| c.eat("from now|later|time") || introduced)
    });
    wait.map_or(Ok(false), |wait| set(&mut phrase.wait, wait).map(|()| true))
}

/// "5 times".
fn count(c: &mut Cursor<'_>, phrase: &mut Phrase) -> Result<bool, Refusal> {
    let count = c.attempt(|c| c.integer().filter(|count| *count > 0 && c.eat("times")));
    count.map_or(Ok(false), |count| set(&mut phrase.count, count).map(|()| true))
}

/// A phrase that ends in "at" or "and" was cut short.
fn filler(c: &mut Cursor<'_>) -> bool {
    c.eat("sharp|exactly|only|local time") || (c.0.len() > 1 && c.eat("at|on|the|of|and"))
}

fn marker(c: &mut Cursor<'_>, phrase: &mut Phrase) -> bool {
    if c.eat("next") {
        phrase.next = true;
    } else if c.eat("this coming|this") {
        phrase.this = true;
    } else if !c.eat("once|coming") {
        return false;
    }
    phrase.single = true;
    true
}

fn cadence(c: &mut Cursor<'_>, phrase: &mut Phrase) -> Result<bool, Refusal> {
    if c.sees("biweekly|bimonthly|bi to weekly|bi to monthly") {
        return Err(Refusal::new(
            "that is ambiguous; write `every 2 weeks on monday` or `mondays and thursdays`",
        ));
    }
    if c.eat("nightly") {
        set(&mut phrase.part, DayPart::Night)?;
        phrase.repeats = true;
        return Ok(true);
    }
    if c.eat("of the month|of every month|of month|in the month") {
        phrase.repeats = true;
        phrase.of_month = true;
        return Ok(true);
    }
    let period = if let Some((count, period)) = c.attempt(so_many_times) {
        set(&mut phrase.per_period, count)?;
        period
    } else if let Some(period) = adverb(c) {
        period
    } else if c.eat("every") {
        phrase.repeats = true;
        let Some(period) = after_every(c)? else { return Ok(true) };
        period
    } else {
        return Ok(false);
    };
    // In "every day, every 2 hours" the days add nothing.
    match (phrase.cadence, period) {
        (Some(Length::Millis(_)), Length::Days(1)) => {}
        (Some(Length::Days(1)), Length::Millis(_)) => phrase.cadence = Some(period),
        _ => set(&mut phrase.cadence, period)?,
    }
    Ok(true)
}

/// The period, or `None` where "every" only makes what follows repeat.
fn after_every(c: &mut Cursor<'_>) -> Result<Option<Length>, Refusal> {
    c.eat("single");
    if c.eat("other|alternate") {
        let mut ahead = *c;
        let period = match () {
            () if ahead.sees("weekend") || days::weekday(&mut ahead).is_some() => {
                Some(Length::Weeks(1))
            }
            () if clock::day_part(&mut ahead).is_some() => Some(Length::Days(1)),
            () => unit(c),
        };
        return period.and_then(|period| period.times("2")).map(Some).ok_or_else(contradiction);
    }
    let mut ahead = *c;
    if let Some(nth) = days::ordinal(&mut ahead) {
        if let Some(period) = unit(&mut ahead).filter(|_| nth > 1 && !ahead.sees("of")) {
            *c = ahead;
            return Ok(period.times(&nth.to_string()));
        }
        ahead = Cursor(&c.0[1..]);
        if days::weekday(&mut ahead).is_some() {
            if nth > 1 && !ahead.sees("of|in") {
                return Err(Refusal::new(
                    "that is ambiguous; write `second monday of the month` or `every 2 weeks on monday`",
                ));
            }
            return Ok(None);
        }
        if ahead.sees("and|to|day|weekday|working|business|of") {
            return Ok(None);
        }
    }
    if c.sees("week day|week days") {
        return Ok(None);
    }
    let period = length(c).or_else(|| unit(c));
    let mut ahead = *c;
    if period.is_none()
        && Clock::is_bare(*c)
        && ahead.number().and(days::month(&mut ahead)).is_none()
    {
        return Err(Refusal::new(
            "the unit is missing; write such as `every 5 minutes` or `every 2 hours`",
        ));
    }
    Ok(period)
}

fn adverb(c: &mut Cursor<'_>) -> Option<Length> {
    if c.eat("half hourly|half to hourly") {
        return Some(Length::Millis(1_800_000));
    }
    c.word(|word| {
        Some(match word {
            "minutely" => Length::Millis(60_000),
            "hourly" => Length::Millis(3_600_000),
            "daily" | "everyday" => Length::Days(1),
            "weekly" => Length::Weeks(1),
            "fortnightly" => Length::Weeks(2),
            "monthly" => Length::Months(1),
            "yearly" | "annually" => Length::Years(1),
            _ => return None,
        })
    })
}

/// "twice a day", "3 times daily", "once every 2 hours".
fn so_many_times(c: &mut Cursor<'_>) -> Option<(usize, Length)> {
    let named = (1..)
        .zip(["once", "twice", "thrice"])
        .find_map(|(count, word)| c.eat(word).then_some(count));
    let count = named.or_else(|| c.integer().filter(|_| c.eat("times|x")))?;
    let period = if c.eat("a|an|per|every") { length(c).or_else(|| unit(c)) } else { adverb(c) };
    Some((count as usize, period?))
}

/// Minutes of every hour: "on the hour", ":15", "20 past", "minute 5".
fn minutes(c: &mut Cursor<'_>, phrase: &mut Phrase) -> bool {
    let minute = c.attempt(|c| {
        c.eat("at");
        if c.eat("on the hour|on the clock|top of the hour")
            || (c.sees("top of every hour") && c.eat("top of"))
        {
            Some(0)
        } else if c.eat("on the half hour") {
            Some(30)
        } else if c.eat("minute") {
            c.integer()
        } else if let Some(minutes) = clock::past(c) {
            (c.eat("the hour") || clock::clock(&mut c.clone()).is_none()).then_some(minutes)
        } else {
            digits(c.number()?.strip_prefix(':')?)
        }
        .filter(|&minute| minute < 60)
    });
    phrase.minutes.extend(minute);
    minute.is_some()
}

fn times(c: &mut Cursor<'_>, phrase: &mut Phrase) -> Result<bool, Refusal> {
    let window = c.attempt(|c| {
        let joint = if c.eat("between") {
            "and|to"
        } else if c.eat("from") {
            "to|until"
        } else {
            "to"
        };
        let start = clock::clock(c)?;
        c.expect(joint)?;
        Some((start, clock::clock(c)?))
    });
    if let Some(window) = window {
        set(&mut phrase.window, window)?;
    } else if let Some(part) = c.attempt(|c| {
        c.eat("in the");
        phrase.repeats |= c.sees("mornings|afternoons|evenings|nights");
        clock::day_part(c)
    }) {
        set(&mut phrase.part, part)?;
    } else if let Some(first) = c.attempt(|c| listed_time(c, false)) {
        let mut times = vec![first];
        while let Some(more) = c.attempt(|c| {
            // With nothing between them, only what is plainly a time goes on the list.
            let is_listed = c.eat("and again|and and|and") || !(Clock::is_bare(*c) || c.sees("at"));
            listed_time(c, true).filter(|_| is_listed)
        }) {
            times.push(more);
        }
        // A second list is a stray number, or has days of its own.
        if !phrase.times.is_empty() && phrase.times != times {
            return Err(Refusal::new(
                "a rule has the same times on all its days, listed together as in \
                 `mon and fri at 09:00 and 17:00`; for different times make a plan for each",
            ));
        }
        phrase.times = times;
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// A time, unless it is a bare number that belongs to a date.
fn listed_time(c: &mut Cursor<'_>, follows_time: bool) -> Option<Clock> {
    // Taking "at" along keeps the 9 in "at 9 March 3" from being read as a day.
    let introduced = c.eat("at");
    let mut ahead = *c;
    if !introduced && Clock::is_bare(*c) {
        let is_year = ahead.integer()? >= 1970 && !follows_time;
        if is_year || ahead.sees("times") || days::month(&mut ahead).is_some() {
            return None;
        }
    }
    clock::clock(c).filter(|_| !c.sees("to") || to_a_day(&mut c.clone()).is_some())
}
