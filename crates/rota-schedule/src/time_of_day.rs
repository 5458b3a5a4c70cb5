//! A wall-clock time, to the minute.

use std::fmt;
use std::str::FromStr;

use crate::Refusal;

/// A time from `00:00` to `23:59`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeOfDay {
    minutes: u32,
}

impl TimeOfDay {
    pub(crate) const MIDNIGHT: Self = Self { minutes: 0 };

    pub fn new(hour: u32, minute: u32) -> Option<Self> {
        (hour < 24 && minute < 60).then(|| Self { minutes: hour * 60 + minute })
    }

    pub(crate) fn second_of_day(self) -> u32 {
        self.minutes * 60
    }
}

impl FromStr for TimeOfDay {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let text = text.trim().to_ascii_lowercase();
        let (clock, half) = match text.split_at_checked(text.len().saturating_sub(2)) {
            Some((clock, "am")) => (clock.trim_end(), Some(0)),
            Some((clock, "pm")) => (clock.trim_end(), Some(12)),
            _ => (text.as_str(), None),
        };
        let (hour, minute) = match clock.split(':').collect::<Vec<_>>()[..] {
            [hour] if half.is_some() => (hour, "00"),
            [hour, minute] | [hour, minute, "00"] if minute.len() == 2 => (hour, minute),
            _ => ("", ""),
        };
        let time = digits(hour).zip(digits(minute)).and_then(|(hour, minute)| match half {
            None => Self::new(hour, minute),
            Some(half) => Self::new(hour % 12 + half, minute).filter(|_| (1..=12).contains(&hour)),
        });
        time.ok_or_else(|| {
            Refusal::new(
                "not a time of day; write HH:mm on the 24-hour clock, such as 09:00 or 17:30",
            )
        })
    }
}

impl fmt::Display for TimeOfDay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}:{:02}", self.minutes / 60, self.minutes % 60)
    }
}

crate::serde_as_text!(TimeOfDay, "09:00");

/// A number with no sign, which `str::parse` would let through.
pub(crate) fn digits<T: FromStr>(text: &str) -> Option<T> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}
