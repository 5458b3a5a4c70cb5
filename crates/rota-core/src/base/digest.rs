//! Hashes that name a value.

use data_encoding::HEXLOWER;
use serde_json::Value;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// SHA-256, in hexadecimal.
pub fn of_text(text: &str) -> String {
    HEXLOWER.encode(&Sha256::digest(text))
}

/// Compares in constant time, as a secret or its proof must be.
pub fn is_equal(given: &str, expected: &str) -> bool {
    given.as_bytes().ct_eq(expected.as_bytes()).into()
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
