//! `env:NAME` and `secret:NAME`.

use std::collections::{BTreeMap, BTreeSet};

use rota_api::Result;
use rota_core::mask::Secrets;

use super::secrets;
use super::setting::Setting;
use crate::host::Host;

/// A header or variable whose name holds one of these is a credential, however it is written.
const TELLING_NAMES: &[&str] = &["auth", "cookie", "key", "password", "secret", "token"];

/// Looks credentials up, and keeps note of what it was asked for.
pub struct Credentials<'a> {
    host: &'a Host,
    stored: BTreeMap<String, String>,
    values: Vec<String>,
    variables: BTreeSet<String>,
    missing: Vec<String>,
}

impl<'a> Credentials<'a> {
    pub fn new(host: &'a Host, stored: BTreeMap<String, String>) -> Self {
        Self { host, stored, values: Vec::new(), variables: BTreeSet::new(), missing: Vec::new() }
    }

    /// Plain text, or the credential that it names. One that is missing reads as empty, and is
    /// reported by [`Self::take_missing`].
    pub fn text(&mut self, setting: &Setting) -> Result<String> {
        self.resolve(setting, setting.text()?, false)
    }

    /// As [`Self::text`], for a setting that is a credential even when it is written out.
    pub fn secret(&mut self, setting: &Setting) -> Result<String> {
        self.resolve(setting, setting.text()?, true)
    }

    /// A table of variables or headers. A value may also be `Bearer ` and then a credential.
    pub fn table(&mut self, table: &Setting) -> Result<BTreeMap<String, String>> {
        let mut values = BTreeMap::new();
        for (name, setting) in table.entries()? {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(table.fault("a name must not be empty or hold `=`"));
            }
            let is_secret = is_telling(name);
            let text = setting.text()?;
            let scheme = if text.starts_with("Bearer ") { "Bearer " } else { "" };
            let value = self.resolve(&setting, &text[scheme.len()..], is_secret)?;
            values.insert(name.to_owned(), format!("{scheme}{value}"));
        }
        Ok(values)
    }

    /// Asks that a detached daemon be given this variable.
    pub fn want(&mut self, name: &str) {
        self.variables.insert(name.to_owned());
    }

    /// A variable that need not be set.
    pub fn if_set(&mut self, name: &str) -> Option<String> {
        self.want(name);
        let value = self.host.variable(name)?.to_owned();
        self.values.extend(is_telling(name).then(|| value.clone()));
        Some(value)
    }

    /// The credential in a variable.
    pub fn variable(&mut self, name: &str) -> String {
        self.want(name);
        self.found(self.host.variable(name).map(str::to_owned), || {
            format!("the variable {name} is not set; export it and run `rota restart`")
        })
    }

    /// What was missing since the last call, and how to supply it.
    pub fn take_missing(&mut self) -> Option<String> {
        Some(std::mem::take(&mut self.missing).join("; ")).filter(|missing| !missing.is_empty())
    }

    /// The values to mask, and the variables that were asked for.
    pub fn finish(self) -> (Secrets, BTreeSet<String>) {
        (Secrets::new(self.values), self.variables)
    }

    fn resolve(&mut self, setting: &Setting, text: &str, is_secret: bool) -> Result<String> {
        match text.split_once(':').map(|(source, name)| (source, name.trim())) {
            Some(("env", name)) if is_variable_name(name) => Ok(self.variable(name)),
            Some(("secret", name)) if secrets::is_name(name) => Ok(self
                .found(self.stored.get(name).cloned(), || {
                    format!("the secret {name} is not set; run `rota secret set {name}`")
                })),
            // What follows may be the credential itself, so it is not repeated.
            Some((source @ ("env" | "secret"), _)) => Err(setting
                .fault(format_args!("after {source}: comes a name, such as {source}:TEAM_KEY"))),
            _ => {
                self.values.extend(is_secret.then(|| text.to_owned()));
                Ok(text.to_owned())
            }
        }
    }

    fn found(&mut self, value: Option<String>, missing: impl FnOnce() -> String) -> String {
        match &value {
            Some(value) => self.values.push(value.clone()),
            None => self.missing.push(missing()),
        }
        value.unwrap_or_default()
    }
}

fn is_telling(name: &str) -> bool {
    let lower = name.to_lowercase();
    TELLING_NAMES.iter().any(|telling| lower.contains(telling))
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
