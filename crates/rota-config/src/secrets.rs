//! The secrets that `secret:NAME` names: a JSON object in a file that only its owner can read.

use std::collections::BTreeMap;

use rota_api::{Code, Error, Result};
use rota_core::base::text::listed;
use rota_core::ports::Vault;
use serde_json::json;

use crate::home::{self, Home, cannot};
use crate::read_text;

const MAX_BYTES: usize = 64 << 10;

pub fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    (1..=64).contains(&name.len()) && name.chars().all(is_plain)
}

pub fn check_name(name: &str) -> Result<()> {
    let message = "takes up to 64 letters, digits, `-`, `_` and `.`";
    if is_name(name) { Ok(()) } else { Err(Error::invalid("name", message)) }
}

impl Vault for Home {
    fn names(&self) -> Result<Vec<String>> {
        Ok(read(self)?.into_keys().collect())
    }

    fn set(&self, name: &str, value: &str) -> Result<()> {
        check_name(name)?;
        let value = value.trim();
        if value.is_empty() {
            return Err(Error::invalid("value", "is empty; give the credential itself"));
        }
        if value.contains('\0') || value.len() > MAX_BYTES {
            return Err(Error::invalid(
                "value",
                format!("must be text of up to {MAX_BYTES} bytes"),
            ));
        }
        change(self, |all| {
            all.insert(name.into(), value.into());
            Ok(())
        })
    }

    fn remove(&self, name: &str) -> Result<()> {
        change(self, |all| {
            all.remove(name).map(drop).ok_or_else(|| {
                Error::new(
                    Code::NotFound,
                    format!("no such secret; stored: {}", listed(all.keys())),
                )
            })
        })
    }
}

pub fn read(home: &Home) -> Result<BTreeMap<String, String>> {
    let path = home.secrets();
    match read_text(&path)?.as_str() {
        "" => Ok(BTreeMap::new()),
        // The error's own text may quote a value.
        text => serde_json::from_str(text).map_err(|error| {
            let (path, line) = (path.display(), error.line());
            let advice = "it must be a JSON object of names and texts; correct it or delete it";
            Error::new(Code::InvalidRequest, format!("{path}, line {line}: {advice}"))
        }),
    }
}

/// Rewrites the secrets, one command at a time.
fn change<T>(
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
