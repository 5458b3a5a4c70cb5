//! Days that are counted from today or from a weekday: "in 3 business days", "a week from friday".

use jiff::civil::Date;

use super::days::{WORKDAY, WORKDAYS, named_weekday};
use super::length::{Length, length};
use super::tokens::Cursor;

/// Ten years of working days, which is as far as any wait goes.
const MAX_WORKDAYS: u32 = 2610;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counted {
    FromToday(i32),
    FromWeekday { weekday: i32, days: i32 },
    Workdays(u32),
}

pub(super) fn clause(c: &mut Cursor<'_>) -> Option<Counted> {
    c.attempt(workdays).or_else(|| c.attempt(from_a_day))
}

fn workdays(c: &mut Cursor<'_>) -> Option<Counted> {
    let introduced = c.eat("in|after");
    let count = c.integer().filter(|count| (1..=MAX_WORKDAYS).contains(count))?;
    (c.eat(WORKDAYS) || c.eat(WORKDAY)).then_some(())?;
    (c.eat("from now|from today") || introduced).then_some(Counted::Workdays(count))
}

fn from_a_day(c: &mut Cursor<'_>) -> Option<Counted> {
    let days = match length(c)? {
        Length::Days(days) => days,
        Length::Weeks(weeks) => weeks.checked_mul(7)?,
        _ => return None,
    };
    let days = i32::from(i16::try_from(days).ok()?);
    c.expect("from")?;
    Some(match () {
        () if c.eat("today") => Counted::FromToday(days),
        () if c.eat("tomorrow") => Counted::FromToday(days + 1),
        () => Counted::FromWeekday { weekday: *named_weekday(c)?.first()?, days },
    })
}

impl Counted {
    pub fn days_after(self, today: Date) -> i32 {
        let now = i32::from(today.weekday().to_monday_zero_offset());
        match self {
            Self::FromToday(days) => days,
            // As in "next friday", the weekday is the first after today.
            Self::FromWeekday { weekday, days } => (weekday - now + 6) % 7 + 1 + days,
            Self::Workdays(count) => {
                let mut workdays = (1..).filter(|ahead| (now + ahead) % 7 < 5);
                workdays.nth(count as usize - 1).unwrap_or_default()
            }
        }
    }
}
