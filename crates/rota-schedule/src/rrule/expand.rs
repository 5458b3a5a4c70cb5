//! Which days and times of day one RRULE selects.

use std::ops::ControlFlow::{self, Continue};

use jiff::civil::DateTime;

use super::filter;
use super::parts::{Frequency, Parts};
use crate::calendar::{DAY, Day, times_of_day, wall_second};
use crate::slots::{Batch, Visit};
use crate::wall::Pattern;
use crate::words::sorted;

/// An RRULE with what it leaves out taken from DTSTART. It has no beginning and no end.
pub(super) struct Recurrence {
    pub parts: Parts,
    /// Seconds of the day. Below DAILY, a day's times depend on how far into it the first period
    /// begins, and they are grouped by that phase. No second is in two groups.
    times: Vec<u32>,
    /// Where each phase begins in `times`, and where the last ends.
    phases: Vec<usize>,
    /// The number of the period that holds DTSTART.
    origin: i64,
}

impl Recurrence {
    pub fn new(mut parts: Parts, start: DateTime) -> Self {
        fill_from_start(&mut parts, start);
        let ((times, phases), origin) = match parts.frequency.seconds() {
            Some(unit) => {
                (times_by_phase(&parts, unit), wall_second(start).div_euclid(unit.into()))
            }
            None => ((daily_times(&parts), Vec::new()), period_of(&parts, &Day::of(start.date()))),
        };
        Self { parts, times, phases, origin }
    }

    /// The times, if they are the same on every day.
    pub fn constant_times(&self) -> Option<&[u32]> {
        match self.parts.frequency.seconds() {
            None => Some(&self.times),
            Some(unit) => (DAY % (i64::from(unit) * i64::from(self.parts.interval)) == 0)
                .then(|| self.times_on(0)),
        }
    }

    fn times_on(&self, day: i64) -> &[u32] {
        let Some(unit) = self.parts.frequency.seconds() else { return &self.times };
        let phase = (self.origin - day * (DAY / i64::from(unit)))
            .rem_euclid(self.parts.interval.into()) as usize;
        self.phases.get(phase + 1).map_or(&[], |&end| &self.times[self.phases[phase]..end])
    }

    fn selects(&self, day: &Day) -> bool {
        let Parts { frequency, interval, .. } = self.parts;
        filter::allows(&self.parts, day)
            && (frequency < Frequency::Daily
                || (period_of(&self.parts, day) - self.origin) % i64::from(interval) == 0)
    }

    /// BYSETPOS counts through a whole week, month or year, so each is expanded from its start.
    fn walk_periods(&self, first: Day, last: i64, visit: Visit<'_>) -> ControlFlow<()> {
        let days_before = match self.parts.frequency {
            Frequency::Yearly => first.of_year - 1,
            Frequency::Monthly => first.of_month - 1,
            _ => (first.weekday - self.parts.week_start).rem_euclid(7),
        };
        let Some(mut day) = Day::numbered(first.number - i64::from(days_before)) else {
            return Continue(());
        };
        let (mut days, mut offsets, mut picked) = (Vec::new(), Vec::new(), (0, Vec::new()));
        let per_day = self.times.len();
        while day.number <= last {
            let period = period_of(&self.parts, &day);
            days.clear();
            while period_of(&self.parts, &day) == period {
                if self.selects(&day) {
                    days.push(day.number);
                }
                day.advance();
            }
            if picked.0 != days.len() {
                picked = (days.len(), indexes(&self.parts.positions, days.len() * per_day));
            }
            for on_one_day in picked.1.chunk_by(|a, b| a / per_day == b / per_day) {
                let number = days[on_one_day[0] / per_day];
                if (first.number..=last).contains(&number) {
                    offsets.clear();
                    offsets.extend(on_one_day.iter().map(|index| self.times[index % per_day]));
                    visit(Batch { base: number * DAY, offsets: &offsets })?;
                }
            }
        }
        Continue(())
    }
}

impl Pattern for Recurrence {
    fn walk_days(&self, mut day: Day, last: i64, visit: Visit<'_>) -> ControlFlow<()> {
        if self.parts.frequency > Frequency::Daily && !self.parts.positions.is_empty() {
            return self.walk_periods(day, last, visit);
        }
        while day.number <= last {
            let offsets = self.times_on(day.number);
            if !offsets.is_empty() && self.selects(&day) {
                visit(Batch { base: day.number * DAY, offsets })?;
            }
            day.advance();
        }
        Continue(())
    }

    /// A rule that runs in every hour is the counterpart of cron's `*`.
    fn is_fixed_time(&self) -> bool {
        let period =
            self.parts.frequency.seconds().map(|unit| unit.saturating_mul(self.parts.interval));
        period.is_none_or(|period| period > 3600) || (1..24).contains(&self.parts.hours.len())
    }
}

fn fill_from_start(parts: &mut Parts, start: DateTime) {
    let frequency = parts.frequency;
    let fill = |list: &mut Vec<i32>, wanted: bool, value: i8| {
        if wanted && list.is_empty() {
            list.push(value.into());
        }
    };
    fill(&mut parts.hours, frequency > Frequency::Hourly, start.hour());
    fill(&mut parts.minutes, frequency > Frequency::Minutely, start.minute());
    fill(&mut parts.seconds, frequency > Frequency::Secondly, start.second());
    if !parts.names_weekdays()
        && parts.month_days.is_empty()
        && parts.year_days.is_empty()
        && parts.weeks.is_empty()
    {
        fill(&mut parts.months, frequency == Frequency::Yearly, start.month());
        fill(&mut parts.month_days, frequency >= Frequency::Monthly, start.day());
        let weekday = start.weekday().to_monday_zero_offset();
        fill(&mut parts.weekdays, frequency == Frequency::Weekly, weekday);
    }
}

fn daily_times(parts: &Parts) -> Vec<u32> {
    let times = times_of_day(&parts.hours, &parts.minutes, &parts.seconds);
    if parts.frequency == Frequency::Daily { pick(times, &parts.positions) } else { times }
}

/// For periods of `unit` seconds. The parts that are larger than a period filter the periods, and
/// the smaller ones give times within each.
fn times_by_phase(parts: &Parts, unit: u32) -> (Vec<u32>, Vec<usize>) {
    let minutes = if unit > 60 { &parts.minutes[..] } else { &[0] };
    let seconds = if unit > 1 { &parts.seconds[..] } else { &[0] };
    let within = pick(times_of_day(&[0], minutes, seconds), &parts.positions);
    let as_bits = |list: &[i32], applies: bool| match list {
        [_, ..] if applies => list.iter().fold(0, |bits, value| bits | 1 << value),
        _ => u64::MAX,
    };
    let hours = as_bits(&parts.hours, true);
    let minutes = as_bits(&parts.minutes, unit <= 60);
    let seconds = as_bits(&parts.seconds, unit == 1);
    let is_allowed = |time: &u32| {
        (hours >> (time / 3600)) & (minutes >> (time / 60 % 60)) & (seconds >> (time % 60)) & 1 == 1
    };

    let step = unit.saturating_mul(parts.interval) as usize;
    let (mut times, mut phases) = (Vec::new(), vec![0]);
    for phase in 0..parts.interval.min(DAY as u32 / unit) {
        for begin in (phase * unit..DAY as u32).step_by(step).filter(is_allowed) {
            times.extend(within.iter().map(|offset| begin + offset));
        }
        phases.push(times.len());
    }
    (times, phases)
}

/// The times that BYSETPOS keeps, which is all of them if it is absent.
fn pick(times: Vec<u32>, positions: &[i32]) -> Vec<u32> {
    if positions.is_empty() {
        times
    } else {
        indexes(positions, times.len()).iter().map(|&i| times[i]).collect()
    }
}

fn indexes(positions: &[i32], length: usize) -> Vec<usize> {
    sorted(positions.iter().filter_map(|&position| {
        let distance = position.unsigned_abs() as usize;
        (distance <= length).then(|| if position > 0 { distance - 1 } else { length - distance })
    }))
}

/// Numbers the days, weeks, months or years.
fn period_of(parts: &Parts, day: &Day) -> i64 {
    match parts.frequency {
        Frequency::Yearly => day.year.into(),
        Frequency::Monthly => (day.year * 12 + day.month).into(),
        // Day 0 was a Thursday.
        Frequency::Weekly => (day.number + 3 - i64::from(parts.week_start)).div_euclid(7),
        _ => day.number,
    }
}
