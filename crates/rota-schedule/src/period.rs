//! Lengths of time.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::Refusal;

const SECOND: u64 = 1000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// A length of time in whole milliseconds, of at most ten years. A day is 24 hours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Period(u64);

impl Period {
    pub(crate) const MAX: Self = Self(3653 * DAY);

    /// Anything longer than ten years becomes ten years, so that every period can be read back.
    pub const fn from_secs(seconds: u64) -> Self {
        if seconds > Self::MAX.0 / SECOND { Self::MAX } else { Self(seconds * SECOND) }
    }

    pub const fn get(self) -> Duration {
        Duration::from_millis(self.0)
    }
}

/// The milliseconds in the unit that the lower-case `word` names.
pub(crate) fn unit_millis(word: &str) -> Option<u64> {
    Some(match word {
        "ms" | "millisecond" | "milliseconds" => 1,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
        "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
        "h" | "hr" | "hrs" | "hour" | "hours" => HOUR,
        "d" | "day" | "days" => DAY,
        "w" | "wk" | "wks" | "week" | "weeks" => 7 * DAY,
        _ => return None,
    })
}

/// A decimal such as `1.5` times `unit`, if that is whole. Too large a product saturates.
pub(crate) fn scale(decimal: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
    let numerator =
        u128::from(format!("{whole}{fraction}").parse::<u64>().ok()?) * u128::from(unit);
    let denominator = 10_u128.checked_pow(u32::try_from(fraction.len()).ok()?)?;
    numerator
        .is_multiple_of(denominator)
        .then(|| u64::try_from(numerator / denominator).unwrap_or(u64::MAX))
}

impl FromStr for Period {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let malformed = || {
            Refusal::new(
                "not a length of time; write a number and a unit, such as 90s, 30m, 1h30m or 2d",
            )
        };
        let text = text.to_ascii_lowercase();
        let mut rest = text.trim();
        let mut total = 0_u64;
        loop {
            let (number, tail) = split_while(rest, |c| c.is_ascii_digit() || c == '.');
            let (unit, tail) = split_while(tail, |c| c.is_ascii_alphabetic());
            let part =
                unit_millis(unit).and_then(|unit| scale(number, unit)).ok_or_else(malformed)?;
            total = total.saturating_add(part);
            rest = tail;
            if rest.is_empty() {
                break;
            }
        }
        if total > Self::MAX.0 {
            return Err(Refusal::new("longer than ten years; write a shorter time, such as 365d"));
        }
        Ok(Self(total))
    }
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    let (head, tail) = text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()));
    (head, tail.trim_start())
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        // People say 24h and 36h, but 2d.
        let units = [(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s"), (1, "ms")];
        let mut rest = self.0;
        for (size, suffix) in units.into_iter().skip(usize::from(self.0 < 2 * DAY)) {
            if rest >= size {
                write!(f, "{}{suffix}", rest / size)?;
                rest %= size;
            }
        }
        Ok(())
    }
}

crate::serde_as_text!(Period, "30m");
