//! From wall-clock times to instants. Clock changes are handled here, as Debian cron handles them.

use std::ops::ControlFlow::{self, Continue};

use crate::Zone;
use crate::calendar::{DAY, Day};
use crate::slots::{Batch, Visit, first_of};
use crate::zone::from_second;

/// Years 1 to 9998, which leaves room for any offset within the range of a timestamp.
const EARLIEST: i64 = -62_135_596_800;
const LATEST: i64 = 253_370_764_799;

/// Times of day on certain days, in no zone. Its seconds count from 1970-01-01 00:00 on the wall.
pub(crate) trait Pattern {
    /// Visits, as one batch each, the days with any times from `first` through the day numbered `last`.
    fn walk_days(&self, first: Day, last: i64, visit: Visit<'_>) -> ControlFlow<()>;

    /// A fixed time runs when a gap ends, and only in the first pass of a repeated hour. Any other
    /// pattern runs whenever the clock shows one of its times.
    fn is_fixed_time(&self) -> bool;

    /// Visits the wall-clock seconds in `from..=through`.
    fn walk_wall(&self, from: i64, through: i64, visit: Visit<'_>) -> ControlFlow<()> {
        let Some(first) = Day::numbered(from.div_euclid(DAY)).filter(|_| from <= through) else {
            return Continue(());
        };
        self.walk_days(first, through.div_euclid(DAY), &mut |mut day| {
            if day.base < from || day.base + DAY > through {
                day = day.split(from).1.split(through + 1).0;
            }
            if day.offsets.is_empty() { Continue(()) } else { visit(day) }
        })
    }

    /// Visits the instants in `from..=through`, one period of constant offset after another.
    fn walk_in(&self, zone: &Zone, from: i64, through: i64, visit: Visit<'_>) -> ControlFlow<()> {
        let (mut from, through) = (from.max(EARLIEST), through.min(LATEST));
        while from <= through {
            let Some(period) = OffsetPeriod::containing(from, zone) else { break };
            if self.is_fixed_time() {
                let (left, entered) =
                    (period.start + period.offset_before, period.start + period.offset);
                // The search takes in the gap's end, so that a time there and one inside make one slot.
                if left < entered
                    && from == period.start
                    && first_of(|v| self.walk_wall(left, entered, v)).is_some()
                {
                    visit(Batch::single(from))?;
                    from += 1;
                }
                from = from.max(left - period.offset);
            }
            let last = through.min(period.end - 1);
            self.walk_wall(from + period.offset, last + period.offset, &mut |day| {
                visit(Batch { base: day.base - period.offset, ..day })
            })?;
            from = period.end;
        }
        Continue(())
    }
}

/// The time between two clock changes, in epoch seconds. The end is exclusive.
struct OffsetPeriod {
    start: i64,
    end: i64,
    offset: i64,
    offset_before: i64,
}

impl OffsetPeriod {
    fn containing(second: i64, zone: &Zone) -> Option<Self> {
        let tz = zone.tz();
        let offset_at =
            |second| from_second(second).map(|at| i64::from(tz.to_offset(at).seconds()));
        let last_change = tz.preceding(from_second(second + 1)?).next();
        let next_change = tz.following(from_second(second)?).next();
        let start = last_change.map_or(EARLIEST, |change| change.timestamp().as_second());
        let end = next_change.map_or(i64::MAX, |change| change.timestamp().as_second());
        Some(Self { start, end, offset: offset_at(second)?, offset_before: offset_at(start - 1)? })
    }
}
