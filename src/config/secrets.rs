//! The secrets that `secret:NAME` names: a JSON object in a file that only its owner can read.

use std::collections::BTreeMap;

use rota_api::{Code, Error, Result};
use serde_json::json;

use super::read_text;
use crate::home::{self, Home, cannot};

pub fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    (1..=64).contains(&name.len()) && name.chars().all(is_plain)
}

pub fn read(home: &Home) -> Result<BTreeMap<String, String>> {
    let path = home.secrets();
    match read_text(&path)?.as_str() {
        "" => Ok(BTreeMap::new()),
        // The error's own text may quote a value.
        text => serde_json::from_str(text).map_err(|error| {
            let (path, line) = (path.display(), error.line());
            let advice = "it must be a JSON object of names and texts; mend it or delete it";
            Error::new(Code::InvalidRequest, format!("{path}, line {line}: {advice}"))
        }),
    }
}

/// Rewrites the secrets, one command at a time.
pub fn change<T>(
    home: &Home,
    change: impl FnOnce(&mut BTreeMap<String, String>) -> Result<T>,
) -> Result<T> {
    home.prepare()?;
    let path = home.secrets_lock();
    let lock = home::private().open(&path).and_then(|file| file.lock().map(|()| file));
    let _lock = lock.map_err(cannot("lock", &path))?;
    let mut secrets = read(home)?;
    let outcome = change(&mut secrets)?;
    home::replace(&home.secrets(), &format!("{:#}\n", json!(secrets)))?;
    Ok(outcome)
}
