//! `env:NAME`, `secret:NAME` and `${NAME}`.

use std::collections::{BTreeMap, BTreeSet};

use rota_api::Result;
use rota_core::mask::Secrets;

use super::references::{self, Piece, is_variable_name};
use super::secrets;
use super::setting::Setting;
use crate::host::Host;

/// A header or variable whose name holds one of these is a credential, however it is written.
const TELLING_NAMES: &[&str] = &["auth", "cookie", "key", "password", "secret", "token"];

/// These hold no credential, and masking them would garble every path in a result.
const PLAIN_VARIABLES: &[&str] = &["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TZ", "USER"];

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

    /// As [`Self::text`], for an argument of a program that is given `env`. Some programs fill in
    /// their own variables, which keeps a credential off the command line.
    pub fn argument(
        &mut self,
        setting: &Setting,
        env: &BTreeMap<String, String>,
    ) -> Result<String> {
        let text = setting.text()?;
        let is_own = |name: &String| text.contains(&format!("${{{name}}}"));
        if env.keys().any(is_own) { Ok(text.to_owned()) } else { self.text(setting) }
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
            let mut value = self.resolve(&setting, &text[scheme.len()..], is_secret)?;
            if text.starts_with("~/") {
                value = self.host.expand(&value).map_or(value, |path| path.display().to_string());
            }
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
                let pieces = references::split(text).map_err(|why| setting.fault(why))?;
                let missing = self.missing.len();
                let value: String = pieces.into_iter().map(|piece| self.value_of(piece)).collect();
                let value = if self.missing.len() > missing { String::new() } else { value };
                self.values.extend(is_secret.then(|| value.clone()));
                Ok(value)
            }
        }
    }

    fn value_of(&mut self, piece: Piece) -> String {
        let (name, default) = match piece {
            Piece::Text(text) => return text.to_owned(),
            Piece::Variable { name, default } => (name, default),
        };
        self.want(name);
        match (self.host.variable(name), default) {
            (None, Some(default)) => default.to_owned(),
            (Some(value), _) if PLAIN_VARIABLES.contains(&name) => value.to_owned(),
            _ => self.variable(name),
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
