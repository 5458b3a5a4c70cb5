//! The words of an error that say what failed and how, less those that differ on every run.

use std::net::{IpAddr, SocketAddr};

use crate::base::text::is_among;

const CALENDAR: &[&str] = &[
    "mon", "tue", "wed", "thu", "fri", "sat", "sun", "jan", "feb", "mar", "apr", "may", "jun",
    "jul", "aug", "sep", "oct", "nov", "dec", "am", "pm",
];

/// What follows one of these is an id or a count.
const VARYING_KEYS: &[&str] = &["id", "requestid", "pid", "process", "attempt", "retry", "took"];

/// A number before one of these is a measurement. So is one before a plural.
const UNITS: &[&str] =
    &["%", "ms", "s", "sec", "min", "h", "b", "kb", "mb", "gb", "kib", "mib", "gib", "of", "out"];

/// A number after one of these names something, whatever follows it.
const NAMING_KEYS: &[&str] = &["status", "code", "http", "error", "errno", "signal", "port"];

/// Times, measurements, counts and generated ids are left out. Names such as `web1`, addresses and
/// status codes stay. Where it is unclear a word stays, since a repeated alert harms less than none.
pub(super) fn stable_words(error: &str) -> Vec<&str> {
    error.lines().flat_map(stable_words_of_line).collect()
}

fn stable_words_of_line(line: &str) -> Vec<&str> {
    let is_gap = |c: char| c.is_whitespace() || "\"'`,;=&?()[]{}<>|".contains(c);
    let is_date = |word: &str| {
        word.contains('/') && word.chars().all(|c| c.is_ascii_digit() || "/:.".contains(c))
    };
    let words = line.split(is_gap).filter(|word| !is_date(word)).flat_map(|word| word.split('/'));
    let words: Vec<_> =
        words.map(|word| word.trim_matches(['.', ':'])).filter(|word| !word.is_empty()).collect();
    let beside = |place: Option<usize>| place.and_then(|place| words.get(place).copied());
    let stable = words.iter().enumerate().filter(|&(place, word)| {
        let [before, after] = [place.checked_sub(1), Some(place + 1)].map(beside);
        is_stable(before.unwrap_or_default(), word, after.unwrap_or_default())
    });
    stable.map(|(_, word)| without_ephemeral_port(word)).collect()
}

fn is_stable(before: &str, word: &str, after: &str) -> bool {
    let key = before.rsplit(['_', '-']).next().unwrap_or_default();
    let is_generated = ["req_", "tmp", "rota-"].iter().any(|start| word.starts_with(start));
    if is_among(word, CALENDAR) || is_among(key, VARYING_KEYS) || is_generated {
        return false;
    }
    if word.parse::<IpAddr>().is_ok() || word.parse::<SocketAddr>().is_ok() {
        return true;
    }
    if let Ok(number) = word.parse::<u64>() {
        let is_plural = after.len() > 3 && after.ends_with('s') && after == after.to_lowercase();
        let is_time = is_among(before, CALENDAR)
            || is_among(after, CALENDAR)
            || (2000..2100).contains(&number);
        let is_amount = is_plural || is_among(after, UNITS);
        return is_among(key, NAMING_KEYS) || word.len() <= 5 && !is_time && !is_amount;
    }
    let parts = || word.split(['_', '-', '.', ':']);
    !has_digit(word)
        || word.starts_with(char::is_alphabetic)
            && parts().all(is_name)
            && parts().filter(|part| part.parse::<u64>().is_ok()).count() <= 1
}

/// Whether part of a word reads as `web`, `web1`, `k8s` or `5432` does, and not as `8f2a`.
fn is_name(part: &str) -> bool {
    let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
    part.len() <= 3 || !has_digit(letters) && part.len() - letters.len() <= 5
}

/// A client's own port is new for each connection.
fn without_ephemeral_port(word: &str) -> &str {
    const FIRST_EPHEMERAL_PORT: u16 = 32768;
    let is_ephemeral = word.parse::<SocketAddr>().is_ok_and(|it| it.port() >= FIRST_EPHEMERAL_PORT);
    word.rsplit_once(':').filter(|_| is_ephemeral).map_or(word, |(address, _)| address)
}

pub(super) fn has_digit(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit())
}
