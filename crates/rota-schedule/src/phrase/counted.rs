//! Days that are counted from today or from a weekday: "in 3 business days", "a week from friday".

use super::days::{WORKDAY, WORKDAYS, weekday};
use super::length::{Length, length};
use super::tokens::Cursor;

/// Ten years of working days, which is as far as any wait goes.
const MAX_WORKDAYS: u32 = 2610;

/// How many days ahead the day is. `today` is the present weekday.
pub(super) fn days_ahead(c: &mut Cursor<'_>, today: i32) -> Option<i32> {
    c.attempt(|c| workdays(c, today)).or_else(|| c.attempt(|c| from_a_day(c, today)))
}

fn workdays(c: &mut Cursor<'_>, today: i32) -> Option<i32> {
    let introduced = c.eat("in|after");
    let count = c.integer().filter(|count| (1..=MAX_WORKDAYS).contains(count))?;
    (c.eat(WORKDAYS) || c.eat(WORKDAY)).then_some(())?;
    (c.eat("from now|from today") || introduced).then_some(())?;
    (1..).filter(|ahead| (today + ahead) % 7 < 5).nth(count as usize - 1)
}

fn from_a_day(c: &mut Cursor<'_>, today: i32) -> Option<i32> {
    let days = match length(c)? {
        Length::Days(days) => days,
        Length::Weeks(weeks) => weeks.checked_mul(7)?,
        _ => return None,
    };
    c.expect("from")?;
    let first = match () {
        () if c.eat("today") => 0,
        () if c.eat("tomorrow") => 1,
        // As in "next friday", the weekday is the first after today.
        () => (weekday(c)? - today + 6) % 7 + 1,
    };
    Some(first + i32::from(i16::try_from(days).ok()?))
}
