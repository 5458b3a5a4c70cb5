//! The part of the calendar in which a day is meant: "next week", "of every quarter".

use jiff::Span;
use jiff::civil::Date;

use super::tokens::{Cursor, no_such_date};
use super::{Phrase, contradiction, set};
use crate::Refusal;
use crate::calendar::weekday_of;

/// Each holds how many of its kind it is after the present one. A week begins on Monday.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Within {
    Week(i8),
    Month(i8),
    Year(i8),
}

pub(super) fn clause(c: &mut Cursor<'_>, phrase: &mut Phrase) -> Result<bool, Refusal> {
    let within = c.attempt(|c| {
        let ahead = if c.eat("next") { 1 } else { c.expect("this").map(|()| 0)? };
        c.word(|word| match word {
            "week" => Some(Within::Week(ahead)),
            "month" => Some(Within::Month(ahead)),
            "year" => Some(Within::Year(ahead)),
            _ => None,
        })
    });
    if let Some(within) = within.filter(|_| !c.sees("day")) {
        set(&mut phrase.within, within)?;
    } else if within.is_some() {
        return Err(contradiction());
    } else if c.eat("quarterly|of the quarter")
        || c.attempt(|c| c.expect("every quarter").filter(|()| !c.sees("hour|of|to"))).is_some()
    {
        phrase.of_months = Some(3);
    } else if c.eat("of the year|of every year") {
        phrase.of_months = Some(12);
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// Names the months of "every quarter" or "of the year": the first of each, or for days that count
/// from the end, the last.
pub(super) fn name_months(phrase: &mut Phrase) -> Result<(), Refusal> {
    let Some(size) = phrase.of_months else { return Ok(()) };
    phrase.repeats = true;
    if size == 12 && !phrase.months.is_empty() {
        return Ok(());
    }
    let from_end = phrase.positions().any(|position| position < 0);
    let from_start = phrase.positions().any(|position| position >= 0);
    if !phrase.months.is_empty()
        || (from_end && from_start)
        || (!phrase.names_day_in_month() && (size == 12 || !phrase.weekdays.is_empty()))
    {
        return Err(contradiction());
    }
    let first = if from_end { size } else { 1 };
    phrase.months = (first..=12).step_by(size as usize).collect();
    Ok(())
}

impl Within {
    /// Names its first day, for "starting next week".
    pub fn begin(self, phrase: &mut Phrase) {
        if phrase.names_day_in_month() || !phrase.weekdays.is_empty() || !phrase.months.is_empty() {
            return;
        }
        match self {
            Self::Week(_) => phrase.weekdays = vec![0],
            Self::Month(_) => phrase.month_days = vec![1],
            Self::Year(_) => (phrase.months, phrase.month_days) = (vec![1], vec![1]),
        }
    }

    /// Its first day and its last.
    pub fn ends(self) -> [Phrase; 2] {
        let [mut first, mut last] =
            [(); 2].map(|()| Phrase { within: Some(self), ..Phrase::default() });
        self.begin(&mut first);
        match self {
            Self::Week(_) => last.weekdays = vec![6],
            Self::Month(_) => last.month_days = vec![-1],
            Self::Year(_) => (last.months, last.month_days) = (vec![12], vec![31]),
        }
        [first, last]
    }

    /// The day in it that the phrase names. `in_month` finds that day in a year and a month.
    pub fn date(
        self,
        phrase: &Phrase,
        today: Date,
        in_month: impl Fn(i16, i32) -> Result<Date, Refusal>,
    ) -> Result<Date, Refusal> {
        let has_position = phrase.names_day_in_month();
        let moved = |date: Date, span| date.checked_add(span).map_err(|_| no_such_date());
        match (self, &phrase.weekdays[..], &phrase.months[..]) {
            _ if phrase.is_dated() => Err(contradiction()),
            (Self::Week(ahead), &[day], []) if !has_position => {
                moved(today, Span::new().days(day - weekday_of(today) + 7 * i32::from(ahead)))
            }
            (Self::Month(ahead), _, []) if has_position => {
                let first = moved(today.first_of_month(), Span::new().months(i32::from(ahead)))?;
                in_month(first.year(), first.month().into())
            }
            (Self::Year(ahead), _, &[month]) => in_month(today.year() + i16::from(ahead), month),
            _ => Err(Refusal::new(
                "name one day in it, as in `tuesday next week` or `the 15th of next month`; or \
                 write `in 7 days`",
            )),
        }
    }
}
