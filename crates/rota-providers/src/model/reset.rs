//! When a provider says to come back.
//!
//! An instant is measured from the response's own `Date`, so this machine's clock plays no part.

use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::json::items;

/// What precedes a wait in prose: at OpenAI and Groq, at Azure, and at Google.
const BEFORE_A_WAIT: [&str; 3] = ["try again in ", "retry after ", "retry in "];

/// `errors` are a gateway's and that of the provider behind it. `words` is what they say, in lower case.
pub(super) fn wait(
    status: u16,
    headers: &HeaderMap,
    errors: [&Value; 2],
    words: &str,
) -> Option<Duration> {
    let headers = Headers(headers);
    headers
        .retry_after()
        .or_else(|| errors.into_iter().find_map(wait_in_fields))
        .or_else(|| headers.until(quota_reset(errors[0], words)?))
        .or_else(|| wait_in_prose(words))
        .or_else(|| headers.exhausted_limits().filter(|_| status == 429))
}

fn wait_in_fields(error: &Value) -> Option<Duration> {
    let retry_info =
        items(&error["details"]).iter().find_map(|it| span(it["retryDelay"].as_str()?));
    retry_info.or_else(|| seconds(error["resets_in_seconds"].as_f64()?))
}

/// It is one word, as in `1m4.77s.`, or two, as in `45 seconds.`
fn wait_in_prose(words: &str) -> Option<Duration> {
    let (_, rest) = BEFORE_A_WAIT.iter().find_map(|before| words.split_once(before))?;
    let mut rest = rest.split_whitespace().map(|word| word.trim_end_matches(['.', ',']));
    let first = rest.next()?;
    span(first).or_else(|| span(&format!("{first} {}", rest.next()?)))
}

fn span(text: &str) -> Option<Duration> {
    text.parse::<SignedDuration>().ok()?.try_into().ok()
}

fn quota_reset(error: &Value, words: &str) -> Option<Timestamp> {
    if let Some(second) = error["resets_at"].as_i64() {
        return Timestamp::from_second(second).ok();
    }
    // Anthropic gives it only in prose: "You will regain access on 2027-01-01 at 00:00 UTC."
    let (_, rest) = words.split_once("regain access on ")?;
    let (date, time) = rest.split_once(" utc")?.0.split_once(" at ")?;
    format!("{date}T{time}Z").parse().ok()
}

struct Headers<'a>(&'a HeaderMap);

impl Headers<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.to_str().ok()
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.get(name)?.parse().ok()
    }

    fn date(&self, name: &str) -> Option<Timestamp> {
        DateTimeParser::new().parse_timestamp(self.get(name)?).ok()
    }

    fn until(&self, instant: Timestamp) -> Option<Duration> {
        Some(instant.duration_since(self.date("date")?).max(SignedDuration::ZERO).unsigned_abs())
    }

    fn retry_after(&self) -> Option<Duration> {
        let millis = self.number("retry-after-ms").map(|millis| millis / 1000.0);
        let number = millis.or(self.number("retry-after")).and_then(seconds);
        number.or_else(|| self.until(self.date("retry-after")?))
    }

    /// The time until every limit that has nothing left is reset. Each provider names the pair
    /// alike, such as `x-ratelimit-remaining-tokens` and `x-ratelimit-reset-tokens`.
    fn exhausted_limits(&self) -> Option<Duration> {
        let names = self.0.keys().map(|name| name.as_str());
        names
            .filter(|name| name.contains("ratelimit") && name.contains("remaining"))
            .filter(|name| self.get(name) == Some("0"))
            .filter_map(|name| self.reset(self.get(&name.replace("remaining", "reset"))?))
            .max()
    }

    /// OpenAI writes `6m0s`, Anthropic an RFC 3339 time, and OpenRouter epoch milliseconds.
    fn reset(&self, value: &str) -> Option<Duration> {
        match value.parse::<i64>() {
            Ok(millis @ 1_000_000_000_000..) => {
                self.until(Timestamp::from_millisecond(millis).ok()?)
            }
            Ok(second @ 1_000_000_000..) => self.until(Timestamp::from_second(second).ok()?),
            Ok(count) => count.try_into().ok().map(Duration::from_secs),
            Err(_) => span(value).or_else(|| self.until(value.parse().ok()?)),
        }
    }
}

fn seconds(count: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(count).ok()
}
