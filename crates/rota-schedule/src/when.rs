//! Telling the forms of `when` text apart.

use jiff::{SignedDuration, Timestamp};

use crate::instant::{parse_iso, whole_microseconds};
use crate::proposal::Proposal;
use crate::{Every, Period, Refusal, Rule, Zone};

/// Reads a phrase, a cron line, an `@` form or an RRULE.
pub fn parse_when(
    text: &str,
    zone: &Zone,
    now: Timestamp,
    stored: Option<&Rule>,
) -> Result<Rule, Refusal> {
    let text = text.trim().to_ascii_lowercase();
    let after = |wait: SignedDuration| {
        let at = whole_microseconds(now)
            .checked_add(wait)
            .map_err(|_| Refusal::new("the date is out of range"))?;
        Ok(Proposal::Complete(Rule::Once { at }))
    };
    let proposal = if text == "now" {
        after(SignedDuration::from_micros(1))?
    } else if let Some(wait) = text.strip_prefix("in ") {
        after(SignedDuration::from_millis(wait.parse::<Period>()?.get().as_millis() as i64))?
    } else if let Some(period) = text.strip_prefix("every ") {
        Proposal::Interval {
            every: Every::Seconds(period.parse::<Period>()?.get().as_secs()),
            end_at: None,
        }
    } else if let Ok(at) = parse_iso(&text, zone, None) {
        Proposal::Complete(Rule::Once { at })
    } else {
        Proposal::cron(&text, None)
    };
    proposal.settle(zone, now, stored).map_err(|refusal| refusal.of(""))
}
