//! Lengths of time in a phrase: "90m", "half an hour", "2 weeks".

use super::tokens::Cursor;
use crate::period::{scale, unit_millis};

const DAY_MILLIS: u64 = 86_400_000;

/// Days, weeks and months are kept apart from real time, because they follow the calendar.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Length {
    Millis(u64),
    Days(u64),
    Weeks(u64),
    Months(u64),
    Years(u64),
}

impl Length {
    /// With days of 24 hours. Months and years have no fixed length.
    pub fn millis(self) -> Option<u64> {
        match self {
            Self::Millis(millis) => Some(millis),
            Self::Days(days) => Some(days.saturating_mul(DAY_MILLIS)),
            Self::Weeks(weeks) => Some(weeks.saturating_mul(7 * DAY_MILLIS)),
            Self::Months(_) | Self::Years(_) => None,
        }
    }

    /// A part of a day or a week is real time.
    pub fn times(self, decimal: &str) -> Option<Self> {
        let whole = match self {
            Self::Millis(_) => None,
            Self::Days(n) => scale(decimal, n).map(Self::Days),
            Self::Weeks(n) => scale(decimal, n).map(Self::Weeks),
            Self::Months(n) => scale(decimal, n).map(Self::Months),
            Self::Years(n) => scale(decimal, n)
                .map(Self::Years)
                .or_else(|| scale(decimal, n * 12).map(Self::Months)),
        };
        whole.or_else(|| scale(decimal, self.millis()?).map(Self::Millis))
    }

    fn plus(self, other: Self) -> Option<Self> {
        Some(Self::Millis(self.millis()?.saturating_add(other.millis()?)))
    }
}

/// One of a unit: "hour", "weeks".
pub(super) fn unit(c: &mut Cursor<'_>) -> Option<Length> {
    c.word(|word| {
        Some(match word {
            "fortnight" | "fortnights" => Length::Weeks(2),
            "mo" | "month" | "months" => Length::Months(1),
            "y" | "yr" | "yrs" | "year" | "years" => Length::Years(1),
            _ => match unit_millis(word)? {
                DAY_MILLIS => Length::Days(1),
                millis if millis > DAY_MILLIS => Length::Weeks(1),
                millis => Length::Millis(millis),
            },
        })
    })
}

/// One or more amounts: "1h30m", "2 hours and 5 minutes".
pub(super) fn length(c: &mut Cursor<'_>) -> Option<Length> {
    let mut total = c.attempt(amount)?;
    while let Some(sum) = c.attempt(|c| {
        c.eat("and");
        total.plus(amount(c)?)
    }) {
        total = sum;
    }
    Some(total)
}

fn amount(c: &mut Cursor<'_>) -> Option<Length> {
    let article = c.eat("a|an");
    let fraction = [("half", "0.5"), ("quarter", "0.25")].into_iter().find(|(word, _)| c.eat(word));
    if let Some((_, decimal)) = fraction {
        c.eat("of an|of a|an|a|to");
        return unit(c)?.times(decimal);
    }
    let number = if article { "1" } else { c.number()? };
    let half_before = c.eat("and a half");
    let unit = unit(c)?;
    if half_before || c.eat("and a half") {
        unit.times(&format!("{number}.5"))
    } else {
        unit.times(number)
    }
}
