//! The content lines of a recurrence set: DTSTART, RRULE, RDATE and EXDATE.

use std::fmt;
use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};

use super::parts::Parts;
use crate::time_of_day::digits;
use crate::{Refusal, Zone};

const MAX_BYTES: usize = 16 * 1024;
const NAMES: [&str; 5] = ["DTSTART", "RRULE", "RDATE", "EXDATE", "EXRULE"];

/// Unfolded lines, each starting with its name.
#[derive(Clone)]
pub(crate) struct Lines(Vec<String>);

#[derive(Default)]
pub(super) struct Content {
    pub start: Option<DateValue>,
    pub rule: Option<Parts>,
    pub added: Vec<DateValue>,
    pub removed: Vec<DateValue>,
}

/// A DATE or a DATE-TIME. With no zone it is in that of the set.
#[derive(Clone)]
pub(super) struct DateValue {
    pub date: Date,
    pub time: Option<Time>,
    pub zone: Option<Zone>,
}

impl Lines {
    pub fn resembles(text: &str) -> bool {
        is_named(text) || text.to_ascii_uppercase().contains("FREQ=")
    }

    /// Takes lines apart at any white space, or at a `\n` that a shell left unexpanded.
    pub fn split(expr: &str) -> Result<Self, Refusal> {
        if expr.len() > MAX_BYTES {
            return Err(Refusal::new("an RRULE is at most 16 KiB; list fewer dates"));
        }
        let mut lines: Vec<String> = Vec::new();
        for piece in expr.split("\\n").flat_map(str::split_whitespace) {
            match lines.last_mut() {
                _ if is_named(piece) => lines.push(piece.into()),
                Some(line) if line.ends_with([':', ';']) || !starts_with(piece, "FREQ=") => {
                    line.push_str(piece)
                }
                _ => lines.push(format!("RRULE:{piece}")),
            }
        }
        Ok(Self(lines))
    }

    /// Whether these lines say what `stored` says, apart from a DTSTART that they leave out.
    pub fn repeats(&self, stored: &Self) -> bool {
        let is_start = |line: &String| starts_with(line, "DTSTART");
        let has_start = self.0.iter().any(is_start);
        let stored = stored.0.iter().filter(|line| has_start || !is_start(line));
        stored
            .map(|line| line.to_ascii_uppercase())
            .eq(self.0.iter().map(|line| line.to_ascii_uppercase()))
    }

    pub(super) fn with_start(mut self, start: DateTime) -> Self {
        self.0.insert(0, format!("DTSTART:{}", start.strftime("%Y%m%dT%H%M%S")));
        self
    }

    /// Puts a DTSTART that has no zone in `zone`.
    pub fn in_zone(mut self, zone: Option<&Zone>) -> Self {
        for line in &mut self.0 {
            if let Some((zone, start)) = zone.zip(line.strip_prefix("DTSTART:")) {
                *line = format!("DTSTART;TZID={zone}:{start}");
            }
        }
        self
    }

    /// The zone of the DTSTART.
    pub fn zone(&self) -> Option<Zone> {
        self.read().ok()?.start?.zone
    }

    pub(super) fn read(&self) -> Result<Content, Refusal> {
        let mut content = Content::default();
        for line in &self.0 {
            let line = line.to_ascii_uppercase();
            let (head, value) = line.split_once(':').unwrap_or_default();
            let (name, parameters) = head.split_once(';').unwrap_or((head, ""));
            let zone = zone_in(parameters)?;
            let dates = value.split(',').map(|value| DateValue::parse(value, zone.as_ref()));
            match name {
                "DTSTART" if content.start.is_none() => {
                    content.start = Some(DateValue::parse(value, zone.as_ref())?)
                }
                "RRULE" if content.rule.is_none() && parameters.is_empty() => {
                    content.rule = Some(Parts::parse(value)?)
                }
                "RDATE" => content.added.extend(dates.collect::<Result<Vec<_>, _>>()?),
                "EXDATE" => content.removed.extend(dates.collect::<Result<Vec<_>, _>>()?),
                _ => {
                    return Err(Refusal::new(
                        "a set has at most one DTSTART line and one RRULE line, and any RDATE and EXDATE lines, \
                         as in `DTSTART:20300131T090000 RRULE:FREQ=DAILY`; for a second rule make a second plan",
                    ));
                }
            }
        }
        Ok(content)
    }
}

impl fmt::Display for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("\n"))
    }
}

fn is_named(text: &str) -> bool {
    NAMES.iter().any(|name| starts_with(text, name))
}

fn starts_with(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|head| head.eq_ignore_ascii_case(prefix))
}

fn zone_in(parameters: &str) -> Result<Option<Zone>, Refusal> {
    let mut zone = None;
    for parameter in parameters.split(';').filter(|parameter| !parameter.is_empty()) {
        match parameter.split_once('=') {
            Some(("TZID", name)) => zone = Some(Zone::named(name.trim_matches('"'))?),
            Some(("VALUE", "DATE" | "DATE-TIME")) => {}
            _ => {
                return Err(Refusal::new(
                    "a date takes only TZID and VALUE=DATE, as in DTSTART;TZID=Europe/Berlin:20300131T090000",
                ));
            }
        }
    }
    Ok(zone)
}

impl DateValue {
    pub fn parse(text: &str, zone: Option<&Zone>) -> Result<Self, Refusal> {
        Self::read(text, zone).ok_or_else(|| {
            Refusal::new("a date in an RRULE is a real one, written 20300131, 20300131T090000 or 20300131T090000Z")
        })
    }

    fn read(text: &str, zone: Option<&Zone>) -> Option<Self> {
        // Both a date and a time are a number whose last two pairs of digits are fields.
        let fields = |text: &str, length| {
            let n: u32 = digits(text).filter(|_| text.len() == length)?;
            Some(((n / 10_000) as i16, (n / 100 % 100) as i8, (n % 100) as i8))
        };
        let (text, zone) =
            text.strip_suffix('Z').map_or((text, zone.cloned()), |text| (text, Some(Zone::utc())));
        let (date, time) = match text.split_once('T') {
            Some((date, time)) => {
                let (hour, minute, second) = fields(time, 6)?;
                (date, Some(Time::new(hour as i8, minute, second, 0).ok()?))
            }
            None => (text, None),
        };
        let (year, month, day) = fields(date, 8)?;
        Some(Self { date: Date::new(year, month, day).ok()?, time, zone })
    }

    pub fn local(&self) -> DateTime {
        self.date.to_datetime(self.time.unwrap_or(Time::midnight()))
    }

    /// The epoch seconds that it covers: one, or for a date the whole day.
    pub fn seconds(&self, zone: &Zone) -> RangeInclusive<i64> {
        let zone = self.zone.as_ref().unwrap_or(zone);
        // Calendars write the end of the year 9999 for "never", which is past the last timestamp.
        let at = zone.instant(self.local()).unwrap_or(Timestamp::MAX);
        let last =
            if self.time.is_some() { at.as_second() } else { zone.day(at).end.as_second() - 1 };
        at.as_second()..=last
    }
}
