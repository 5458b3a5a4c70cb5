//! The part of each day in which a plan may run.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;

use crate::calendar::second_of_day;
use crate::{Refusal, TimeOfDay, Zone};

/// Local hours such as `08:00-22:00`. The end is exclusive, and they may wrap midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActiveHours {
    start: TimeOfDay,
    /// Equal to `start` only for the whole day, `00:00-24:00`.
    end: TimeOfDay,
}

impl ActiveHours {
    pub fn contains(&self, at: Timestamp, zone: &Zone) -> bool {
        let time = second_of_day(zone.tz().to_datetime(at).time());
        let (start, end) = (self.start.second_of_day(), self.end.second_of_day());
        if start < end { start <= time && time < end } else { start <= time || time < end }
    }
}

impl FromStr for ActiveHours {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let malformed = || {
            Refusal::new(
                "not a range of hours; write HH:mm-HH:mm, such as 08:00-22:00 or 22:00-06:00",
            )
        };
        let (start, end) = text.split_once(['-', '–']).ok_or_else(malformed)?;
        let start = start.parse().map_err(|_| malformed())?;
        if end.trim() == "24:00" {
            return Ok(Self { start, end: TimeOfDay::MIDNIGHT });
        }
        let end = end.parse().map_err(|_| malformed())?;
        if start == end {
            return Err(Refusal::new(
                "the hours start and end at the same time; the whole day is 00:00-24:00",
            ));
        }
        Ok(Self { start, end })
    }
}

impl fmt::Display for ActiveHours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.end {
            TimeOfDay::MIDNIGHT => write!(f, "{}-24:00", self.start),
            end => write!(f, "{}-{end}", self.start),
        }
    }
}

crate::serde_as_text!(ActiveHours, "08:00-22:00");
