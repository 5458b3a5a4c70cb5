//! Checks of the settings that several channels share.

/// A credential that can stand in a header or a path.
pub(crate) fn token(key: &str, token: &str) -> Result<String, String> {
    match !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        true => Ok(token.into()),
        false => Err(format!("{key}: it is empty or holds a space; copy it again, whole")),
    }
}

/// An id that can stand inside a service's markup.
pub(crate) fn id(key: &str, id: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    match (1..=64).contains(&id.len()) && id.chars().all(is_plain) {
        true => Ok(id.into()),
        false => Err(format!("{key}: takes up to 64 letters, digits, `-` and `_`")),
    }
}
