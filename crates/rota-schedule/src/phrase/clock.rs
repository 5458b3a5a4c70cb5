//! Times of day in a phrase: "9", "7.30pm", "half past nine", "noon".

use super::tokens::Cursor;
use crate::Refusal;
use crate::time_of_day::digits;

const HOUR: u32 = 3600;
const DAY: u32 = 24 * HOUR;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum DayPart {
    Morning,
    Afternoon,
    Night,
}

#[derive(Clone, Copy, PartialEq)]
enum Notation {
    Am,
    Pm,
    /// Written as only the 24-hour clock is: "09:00", "0900", "9h".
    Full,
    /// "5:30", which is on the 24-hour clock unless the phrase says otherwise.
    Likely,
    /// "5", "half past five".
    Open,
}

/// A time as it was written. The rest of the phrase may decide which half of the day it is in.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Clock {
    hour: u32,
    /// Seconds from the hour; negative in "quarter to five".
    offset: i32,
    notation: Notation,
    part: Option<DayPart>,
}

pub(super) fn day_part(c: &mut Cursor<'_>) -> Option<DayPart> {
    c.word(|word| match word.strip_suffix('s').unwrap_or(word) {
        "morning" => Some(DayPart::Morning),
        "afternoon" | "evening" => Some(DayPart::Afternoon),
        "night" => Some(DayPart::Night),
        _ => None,
    })
}

/// "half past", "10 minutes past": the minutes.
pub(super) fn past(c: &mut Cursor<'_>) -> Option<u32> {
    c.attempt(|c| {
        let minutes = if c.eat("half") { 30 } else { some_minutes(c)? };
        c.expect("past|after").map(|()| minutes)
    })
}

fn some_minutes(c: &mut Cursor<'_>) -> Option<u32> {
    if c.eat("a quarter|quarter") {
        return Some(15);
    }
    let minutes = c.integer().filter(|&minutes| minutes < 60)?;
    c.eat("minutes|minute|mins|min");
    Some(minutes)
}

pub(super) fn clock(c: &mut Cursor<'_>) -> Option<Clock> {
    c.attempt(|c| {
        // "10 to 5" is left to ranges.
        let minutes = if c.eat("a quarter to|quarter to") {
            Some(-15)
        } else {
            past(c).map(u32::cast_signed)
        };
        let mut clock = plain_clock(c)?;
        if let Some(minutes) = minutes {
            clock = Some(Clock { offset: minutes * 60, ..clock }).filter(|_| clock.offset == 0)?;
        }
        clock.part = c.attempt(|c| c.expect("in the|at").and_then(|()| day_part(c)));
        Some(clock)
    })
}

fn plain_clock(c: &mut Cursor<'_>) -> Option<Clock> {
    let named = |c: &mut Cursor<'_>| {
        let notation = if c.eat("midnight") {
            Notation::Am
        } else {
            c.expect("noon|midday").map(|()| Notation::Pm)?
        };
        Some(Clock { hour: 12, offset: 0, notation, part: None })
    };
    if let Some(clock) = c.attempt(|c| {
        c.attempt(|c| c.integer().filter(|&hour| hour == 12));
        named(c)
    }) {
        return Some(clock);
    }
    let text = c.number()?;
    let mut fields: Vec<_> = text.split([':', '.']).collect();
    let mut notation = if fields.len() > 1 { Notation::Likely } else { Notation::Open };
    if fields.len() == 1 && (text.len() == 4 || (text.len() == 3 && c.sees("am|pm"))) {
        fields = <[_; 2]>::from(text.split_at(text.len() - 2)).into();
        notation = Notation::Full;
    } else if fields.len() == 1 {
        // "nine thirty" and "9h30".
        let with_h =
            c.attempt(|c| c.expect("h").filter(|()| c.clone().number().is_some())).is_some();
        fields.extend(c.attempt(|c| {
            c.number().filter(|m| m.len() == 2 && super::days::month(&mut c.clone()).is_none())
        }));
        notation = if with_h { Notation::Full } else { notation };
    }
    if fields.len() > 3 || fields[0].len() > 2 || fields[1..].iter().any(|field| field.len() != 2) {
        return None;
    }
    let field = |index: usize| fields.get(index).map_or(Some(0), |field| digits(field));
    let (hour, minute, second) = (field(0)?, field(1)?, field(2)?);
    c.eat("oclock");
    notation = match () {
        () if c.eat("am") => Notation::Am,
        () if c.eat("pm") => Notation::Pm,
        () if c.eat("h|hrs") || text.starts_with('0') || hour > 12 => Notation::Full,
        () => notation,
    };
    // An impossible minute becomes an impossible hour, so that one message covers both.
    let hour = if minute < 60 && second < 60 { hour } else { 99 };
    Some(Clock { hour, offset: (minute * 60 + second).cast_signed(), notation, part: None })
}

impl Clock {
    /// Whether it is a number and no more, which could as well be a day or a count.
    pub fn is_bare(c: Cursor<'_>) -> bool {
        let (mut as_number, mut as_clock) = (c, c);
        as_number.integer().is_some()
            && (clock(&mut as_clock).is_none() || as_clock.0.len() == as_number.0.len())
    }

    /// The second of the day, unless the half of the day is left open.
    fn stated(self, part: Option<DayPart>) -> Result<Option<u32>, Refusal> {
        let Self { hour, notation, .. } = self;
        let part = self.part.or(part);
        let hour = match (notation, part) {
            _ if hour > 23 => return Err(no_such_time()),
            (Notation::Am, _) if hour <= 12 => hour % 12,
            (Notation::Pm, _) if (1..=12).contains(&hour) => hour % 12 + 12,
            (Notation::Am | Notation::Pm, _) => return Err(no_such_time()),
            (Notation::Full, Some(DayPart::Afternoon | DayPart::Night))
                if (6..12).contains(&hour) =>
            {
                hour + 12
            }
            (Notation::Full, _) => hour,
            (_, None) => return Ok(None),
            (_, Some(DayPart::Morning)) => hour % 12,
            (_, Some(DayPart::Night)) if hour % 12 < 6 => hour % 12,
            (_, Some(_)) => hour % 12 + 12,
        };
        let fits = match part {
            Some(DayPart::Morning) => hour < 12,
            Some(DayPart::Afternoon) => hour >= 12 || hour == 0,
            Some(DayPart::Night) => !(6..17).contains(&hour),
            None => true,
        };
        if fits { Ok(Some(self.at_hour(hour))) } else { Err(super::contradiction()) }
    }

    fn at_hour(self, hour: u32) -> u32 {
        (hour * HOUR + DAY).saturating_add_signed(self.offset) % DAY
    }

    /// Whether it is "at night" and after midnight, and so on the day after the one that is named.
    pub fn is_after_midnight(self, part: Option<DayPart>) -> bool {
        let at_night = matches!(self.part.or(part), Some(DayPart::Night | DayPart::Afternoon));
        at_night && self.stated(part).is_ok_and(|time| time.is_some_and(|time| time < 6 * HOUR))
    }
}

/// The seconds of the day, in the order given.
pub(super) fn resolve(clocks: &[Clock], part: Option<DayPart>) -> Result<Vec<u32>, Refusal> {
    let has_full_notation = clocks.iter().any(|clock| clock.notation == Notation::Full);
    let resolve_one = |(index, clock): (usize, &Clock)| {
        if let Some(time) = clock.stated(part)? {
            return Ok(time);
        }
        // "At 5" is seldom before dawn, and neither is the 7 in "7 and 9pm" or in "9 and 7".
        let early = clock.notation == Notation::Open && clock.hour <= 6;
        let shares_pm = clocks[index..]
            .iter()
            .any(|later| later.notation == Notation::Pm && later.hour % 12 > clock.hour);
        let is_later = |earlier: &Clock| {
            earlier.notation == Notation::Pm || (earlier.hour > clock.hour && clock.hour < 8)
        };
        let goes_back = clocks[..index].iter().any(is_later);
        if !has_full_notation && (early || shares_pm || goes_back) {
            Err(which_half())
        } else {
            Ok(clock.at_hour(clock.hour))
        }
    };
    clocks.iter().enumerate().map(resolve_one).collect()
}

/// The ends of a range. An end that is left open is the first that fits, as in "9 to 5".
pub(super) fn resolve_window(
    (start, end): (Clock, Clock),
    part: Option<DayPart>,
) -> Result<(u32, u32), Refusal> {
    let from = resolve(&[start, if end.stated(part)?.is_some() { end } else { start }], part)?[0];
    let open = [end.hour % 12, end.hour % 12 + 12].map(|hour| end.at_hour(hour));
    Ok((
        from,
        end.stated(part)?.unwrap_or(open.into_iter().find(|&to| to > from).unwrap_or(open[0])),
    ))
}

fn no_such_time() -> Refusal {
    Refusal::new(
        "there is no such time of day; write one from 00:00 to 23:59, or such as 9am or 5:30pm",
    )
}

fn which_half() -> Refusal {
    Refusal::new(
        "the hour is ambiguous; add am or pm, or use the 24-hour clock, as in 05:00 or 17:00",
    )
}
