//! Hashes that name a value.

use serde_json::Value;
use sha2::{Digest, Sha256};

/// SHA-256, in hexadecimal.
pub fn of_text(text: &str) -> String {
    let digits = Sha256::digest(text).into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// The same for any order of an object's keys.
pub fn of_json(mut value: Value) -> String {
    value.sort_all_objects();
    of_text(&value.to_string())
}

/// A number that is spread evenly, and the same each time for the same text.
pub fn number(text: &str) -> u64 {
    Sha256::digest(text).iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte))
}
