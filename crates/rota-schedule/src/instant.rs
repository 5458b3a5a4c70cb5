//! Instants: reading them, and keeping them in whole microseconds.

use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, Timestamp};

use crate::{Refusal, Zone};

const LAST_MICROSECOND: Time = Time::constant(23, 59, 59, 999_999_000);

/// Reads an ISO date or time, with an offset or in `zone`. A date alone is the start of that day.
pub fn parse_time(text: &str, zone: &Zone) -> Result<Timestamp, Refusal> {
    parse_iso(text, zone, Some(Time::midnight()))
}

/// Reads an inclusive end, so a date alone is the end of that day.
pub(crate) fn parse_end(text: &str, zone: &Zone) -> Result<Timestamp, Refusal> {
    parse_iso(text, zone, Some(LAST_MICROSECOND))
}

/// Reads an ISO time; a date alone is taken at `default`, or refused if there is none.
pub(crate) fn parse_iso(
    text: &str,
    zone: &Zone,
    default: Option<Time>,
) -> Result<Timestamp, Refusal> {
    let refuse = |cause: &str| {
        Refusal::new(format!(
            "{cause}; write 2030-01-31T09:00, or with an offset 2030-01-31T09:00+01:00"
        ))
    };
    // `date` and most logs put a space before the offset.
    let text = match text.trim().rsplit_once(' ') {
        Some((time, "UTC" | "GMT" | "Z")) => format!("{time}Z"),
        Some((time, offset)) if offset.starts_with(['+', '-']) => format!("{time}{offset}"),
        _ => text.trim().to_owned(),
    };
    let pieces = Pieces::parse(&text).map_err(|_| refuse("not a valid ISO date and time"))?;
    let time = pieces.time().or(default).ok_or_else(|| refuse("the time of day is missing"))?;
    let local = DateTime::from_parts(pieces.date(), time);
    let at = match (pieces.to_numeric_offset(), pieces.time_zone_annotation()) {
        (Some(offset), _) => offset.to_timestamp(local).ok(),
        (None, None) => zone.instant(local),
        (None, Some(_)) => return Err(refuse("a zone in brackets needs an offset before it")),
    };
    at.map(whole_microseconds).ok_or_else(|| refuse("the date is out of range"))
}

pub(crate) fn whole_microseconds(at: Timestamp) -> Timestamp {
    at - SignedDuration::from_nanos((at.subsec_nanosecond() % 1000).into())
}
