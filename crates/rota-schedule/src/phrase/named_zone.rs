//! A zone at the end of a phrase.

use super::tokens;
use crate::{Refusal, Zone};

/// Names that mean a place's clock all year. `EST` and its like name only half of the year.
const REGIONS: [(&[&str], &str); 5] = [
    (&["eastern", "et"], "America/New_York"),
    (&["central", "ct"], "America/Chicago"),
    (&["mountain", "mt"], "America/Denver"),
    (&["pacific", "pt"], "America/Los_Angeles"),
    (&["utc", "gmt"], "UTC"),
];

/// The most words in a city's name.
const CITY_WORDS: usize = 3;

/// Takes a zone off the end: "… UTC", "… in Asia/Tokyo", "… (Europe/Berlin)", "… London time".
pub(super) fn split(text: &str) -> Result<(&str, Option<Zone>), Refusal> {
    let Some((rest, last)) = last_word(text) else { return Ok((text, None)) };
    let bracketed = last.strip_prefix('(').and_then(|last| last.strip_suffix(')'));
    let name = bracketed.unwrap_or(last);
    let is_place = name.split_once('/').is_some_and(|(region, _)| {
        tokens::is_unknown_word(region) && !name.contains(char::is_numeric)
    });
    let found = match region(name) {
        Some(zone) => Some((rest, zone)),
        None if is_place => Some((rest, Zone::named(name)?)),
        None if bracketed.is_some() => Some((rest, Zone::chosen(name)?)),
        None if name.eq_ignore_ascii_case("time") => place_before_time(rest),
        None => None,
    };
    Ok(found.map_or((text, None), |(rest, zone)| {
        (rest.strip_suffix(" in").unwrap_or(rest), Some(zone))
    }))
}

fn place_before_time(text: &str) -> Option<(&str, Zone)> {
    let mut rest = text;
    (0..CITY_WORDS).find_map(|_| {
        rest = last_word(rest)?.0;
        let name = text[rest.len()..].trim();
        Some((rest, region(name).or_else(|| Zone::of_city(name))?))
    })
}

fn region(name: &str) -> Option<Zone> {
    let is_it = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    Zone::named(REGIONS.iter().find(|(names, _)| is_it(names))?.1).ok()
}

fn last_word(text: &str) -> Option<(&str, &str)> {
    text.rsplit_once(char::is_whitespace).map(|(rest, last)| (rest.trim_end(), last))
}
