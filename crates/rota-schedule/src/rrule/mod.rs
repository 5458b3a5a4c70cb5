//! RFC 5545 recurrence sets.
//!
//! Whether a day is in a rule follows from the day and DTSTART by arithmetic, so no search starts
//! at DTSTART and the age of a rule costs nothing.

mod expand;
mod filter;
mod lines;
mod parts;
mod text;

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::civil::DateTime;

use self::expand::Recurrence;
pub(crate) use self::lines::Lines;
use self::lines::Stamp;
use self::parts::{Frequency, Parts};
use crate::calendar::{wall_clock, wall_second};
use crate::slots::{Batch, HORIZON, Slots, Visit};
use crate::wall::Pattern;
use crate::words::sorted;
use crate::{Refusal, Zone};

/// Instants here are epoch seconds.
pub(crate) struct Set {
    /// DTSTART's zone if it has one, else the plan's.
    zone: Zone,
    start: i64,
    recurrence: Option<Recurrence>,
    until: Option<i64>,
    /// The recurrence has no slot after this, by COUNT or UNTIL.
    end: i64,
    /// RDATEs that no EXDATE covers, ascending.
    added: Vec<i64>,
    /// EXDATEs, by their start.
    removed: Vec<RangeInclusive<i64>>,
}

impl Set {
    pub fn new(lines: &Lines, zone: &Zone) -> Result<Self, Refusal> {
        let content = lines.read()?;
        let start = content
            .start
            .ok_or_else(|| Refusal::new("add a start, such as DTSTART:20300131T090000"))?;
        let zone = start.zone.clone().unwrap_or_else(|| zone.clone());
        let start_second = *start.seconds(&zone).start();

        let mut removed: Vec<_> =
            content.removed.iter().map(|stamp| stamp.seconds(&zone)).collect();
        removed.sort_by_key(|range| *range.start());
        let mut added = Vec::from_iter(content.rule.is_none().then_some(start_second));
        for stamp in content.added {
            let stamp = Stamp { time: stamp.time.or(start.time), ..stamp };
            added.push(*stamp.seconds(&zone).start());
        }
        added.retain(|second| !removed.iter().any(|range| range.contains(second)));

        let until = content.rule.as_ref().and_then(|rule| rule.until.as_ref());
        let until = until.map(|until| *until.seconds(&zone).end());
        let recurrence = content.rule.map(|parts| Recurrence::new(parts, start.local()));
        let mut end = until.unwrap_or(i64::MAX);
        if let Some((recurrence, count)) =
            recurrence.as_ref().and_then(|r| Some((r, r.parts.count?)))
        {
            end = last_counted(
                recurrence,
                &zone,
                start_second..=end.min(start_second + 2 * HORIZON),
                count,
            );
        }
        Ok(Self {
            zone,
            start: start_second,
            recurrence,
            until,
            end,
            added: sorted(added),
            removed,
        })
    }
}

/// The `count`th slot `within`, or the last if there are fewer. Counting instants and not
/// wall-clock times makes COUNT the number of runs, whatever the clocks do.
fn last_counted(
    recurrence: &Recurrence,
    zone: &Zone,
    within: RangeInclusive<i64>,
    count: u32,
) -> i64 {
    let (mut left, mut last) = (count as usize, None);
    let _ = recurrence.walk_in(zone, *within.start(), *within.end(), &mut |batch| {
        let taken = left.min(batch.offsets.len());
        last = batch.get(taken - 1);
        left -= taken;
        if left == 0 { Break(()) } else { Continue(()) }
    });
    last.unwrap_or(within.start() - 1)
}

impl Slots for Set {
    fn walk(&self, from: i64, through: i64, visit: Visit<'_>) -> ControlFlow<()> {
        let mut added = self
            .added
            .iter()
            .copied()
            .filter(|second| (from..=through).contains(second))
            .peekable();
        let mut removed = self.removed.iter().peekable();
        if let Some(recurrence) = &self.recurrence {
            let from = from.max(self.start);
            recurrence.walk_in(
                &self.zone,
                from,
                through.min(self.end).min(from + HORIZON),
                &mut |mut rest| {
                    while let Some(first) = rest.first() {
                        while let Some(second) = added.next_if(|&second| second <= first) {
                            if second < first {
                                visit(Batch::single(second))?;
                            }
                        }
                        while removed.next_if(|range| *range.end() < first).is_some() {}
                        let stop = match (removed.peek(), added.peek()) {
                            (Some(range), _) if *range.start() <= first => {
                                rest = rest.split(range.end() + 1).1;
                                continue;
                            }
                            (Some(range), Some(&second)) => second.min(*range.start()),
                            (Some(range), None) => *range.start(),
                            (None, Some(&second)) => second,
                            (None, None) => return visit(rest),
                        };
                        let (head, tail) = rest.split(stop);
                        visit(head)?;
                        rest = tail;
                    }
                    Continue(())
                },
            )?;
        }
        added.try_for_each(|second| visit(Batch::single(second)))
    }

    fn zone(&self) -> &Zone {
        &self.zone
    }

    fn text(&self) -> String {
        text::of_set(self)
    }
}

/// Where a rule with no DTSTART begins.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Begin {
    /// Periods count from this moment, as RFC 5545 counts them from DTSTART.
    Now,
    /// Periods count from the first match, so "every other Monday" begins on the next Monday.
    FirstMatch,
}

/// The lines with a DTSTART. One that is added has no zone, so it follows the plan's.
pub(crate) fn pin_start(
    lines: Lines,
    zone: &Zone,
    now: Timestamp,
    begin: Begin,
) -> Result<Lines, Refusal> {
    let content = lines.read()?;
    if content.start.is_some() {
        return Ok(lines);
    }
    let Some(parts) = content.rule else {
        return Err(Refusal::new(
            "give a rule, such as `FREQ=WEEKLY;BYDAY=TU;BYHOUR=9;BYMINUTE=0`, or a DTSTART",
        ));
    };
    let mut start = zone.tz().to_datetime(now);
    // Whoever names an hour or a minute does not mean the second at which they happened to ask.
    if parts.frequency != Frequency::Secondly
        && !(parts.hours.is_empty() && parts.minutes.is_empty())
    {
        start = start.with().second(0).build().unwrap_or(start);
    }
    // Nor does whoever names an hour mean that moment's minute.
    let is_within_an_hour = matches!(parts.frequency, Frequency::Secondly | Frequency::Minutely);
    if !is_within_an_hour && !parts.hours.is_empty() && parts.minutes.is_empty() {
        start = start.with().minute(0).build().unwrap_or(start);
    }
    let first = match begin {
        Begin::FirstMatch => first_match(Parts { interval: 1, ..parts }, start, zone, now),
        // An occurrence at `now` would use up one of COUNT without ever running.
        Begin::Now if parts.count.is_some() => first_match(parts, start, zone, now),
        Begin::Now => None,
    };
    Ok(lines.with_start(first.unwrap_or(start)))
}

fn first_match(parts: Parts, start: DateTime, zone: &Zone, now: Timestamp) -> Option<DateTime> {
    let (from, mut found) = (wall_second(start), None);
    let _ = Recurrence::new(parts, start).walk_wall(from, from + HORIZON, &mut |batch| {
        let mut times = (0..).map_while(|index| batch.get(index)).filter_map(wall_clock);
        found = times.find(|&local| zone.instant(local).is_some_and(|at| at > now));
        if found.is_some() { Break(()) } else { Continue(()) }
    });
    found
}
