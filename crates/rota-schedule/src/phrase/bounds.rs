//! What the start and the end of a repeating phrase say about its rule.

use jiff::Timestamp;

use super::length::Length;
use super::once::instant;
use super::{Phrase, USUAL_TIME, contradiction};
use crate::calendar::weekday_of;
use crate::{Refusal, Zone};

/// Fills in from the bounds what the rule itself leaves open. In "weekdays starting monday at 7am"
/// the only time that is named is the rule's, and "monthly starting march 15" means each 15th.
pub(super) fn complete(phrase: &mut Phrase, zone: &Zone, now: Timestamp) -> Result<(), Refusal> {
    if let Some(within) = phrase.within.take() {
        if phrase.starting.is_some() || phrase.until.is_some() || phrase.lasting.is_some() {
            return Err(contradiction());
        }
        [phrase.starting, phrase.until] = within.ends().map(|end| Some(Box::new(end)));
    }
    if matches!(phrase.cadence, Some(Length::Millis(_))) {
        return Ok(());
    }
    take_times(phrase)?;
    let Some(start) = phrase.starting.as_deref().filter(|start| start.names_days()) else {
        return Ok(());
    };
    // "Daily starting in 3 days" names no day on the calendar, and stays an interval.
    let is_an_interval = start.wait.is_some()
        && !phrase.names_times()
        && phrase.cadence.and_then(Length::millis).is_some();
    let is_quarterly = phrase.of_months == Some(3) && !phrase.names_day_in_month();
    if is_an_interval || phrase.names_days() && !is_quarterly {
        return Ok(());
    }
    let first = zone.date(instant(start, zone, now, USUAL_TIME)?);
    let (month, day) = (i32::from(first.month()), i32::from(first.day()));
    match phrase.cadence {
        _ if is_quarterly => phrase.months = ((month - 1) % 3 + 1..=12).step_by(3).collect(),
        Some(Length::Weeks(_)) => phrase.weekdays = vec![weekday_of(first)],
        Some(Length::Years(_)) => phrase.months = vec![month],
        _ => {}
    }
    if is_quarterly || matches!(phrase.cadence, Some(Length::Months(_) | Length::Years(_))) {
        phrase.nth_weekdays.clone_from(&start.nth_weekdays);
        // A start on the 31st keeps to the last day, so that no month is left out.
        let is_last = day == 31 || start.month_days == [-1];
        if start.nth_weekdays.is_empty() {
            phrase.month_days = vec![if is_last { -1 } else { day }];
        }
    }
    phrase.follows_the_clock = true;
    Ok(())
}

fn take_times(phrase: &mut Phrase) -> Result<(), Refusal> {
    if !phrase.times.is_empty() {
        return Ok(());
    }
    let is_a_period = !phrase.names_days() && !phrase.names_times();
    let is_in_days = matches!(phrase.cadence, Some(Length::Days(_)));
    match (&mut phrase.starting, &mut phrase.until) {
        (Some(start), _) if !start.times.is_empty() && start.names_days() => {
            (phrase.times, phrase.part) = (start.times.clone(), phrase.part.or(start.part));
            start.times.truncate(1);
            start.part = phrase.part;
        }
        (Some(start), _) if !start.times.is_empty() && (is_in_days || !is_a_period) => {
            (phrase.times, phrase.part) = (start.times.clone(), phrase.part.or(start.part));
            phrase.starting = None;
        }
        (Some(start), Some(end)) if start.times.is_empty() && end.names_days() => {
            phrase.times = std::mem::take(&mut end.times);
            phrase.part = phrase.part.or(end.part.take());
        }
        (None, Some(end)) if !end.times.is_empty() && end.names_days() && !is_a_period => {
            return Err(Refusal::new(
                "that time may be the rule's or its end's; give the rule's first, as in \
                 `weekdays at 07:00 until june 30`",
            ));
        }
        _ => {}
    }
    Ok(())
}
