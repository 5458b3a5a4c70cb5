//! The one source of randomness.

/// Digits and lower-case letters, less those that are mistaken for each other.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

/// `N` characters of five random bits each, fit for ids and secrets.
pub fn text<const N: usize>() -> String {
    let mut bytes = [0; N];
    #[expect(clippy::disallowed_methods, reason = "this is the home of randomness")]
    #[expect(clippy::expect_used, reason = "no id or secret is safe without it")]
    getrandom::fill(&mut bytes).expect("the operating system provides randomness");
    bytes.iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}
