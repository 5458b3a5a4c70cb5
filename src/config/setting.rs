//! One value in a TOML file, which knows its own place there.
//!
//! A fault gives the line and the key, and never the value, which may be a credential.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use jiff::civil::Date;
use rota_api::{Error, Result};
use rota_core::fields::meant_by;
use rota_core::money::Usd;
use rota_core::text::{listed, nearest};
use serde_json::Value;
use toml::de::DeValue;

use super::references::{self, Piece};
use super::source::Source;
use crate::host::{Host, resolved};

#[derive(Clone)]
pub struct Setting<'a> {
    source: &'a Source,
    /// Such as `providers.local.kind`. Empty at the root.
    path: String,
    offset: usize,
    value: &'a DeValue<'a>,
}

impl<'a> Setting<'a> {
    pub fn root(source: &'a Source, value: &'a DeValue<'a>) -> Self {
        Self { source, path: String::new(), offset: 0, value }
    }

    pub fn fault(&self, message: impl Display) -> Error {
        match self.path.as_str() {
            "" => self.source.fault(self.offset, message),
            path => self.source.fault(self.offset, format_args!("{path}: {message}")),
        }
    }

    pub fn line(&self) -> usize {
        self.source.line_of(self.offset)
    }

    /// Places a fault that an adapter words as `KEY: MESSAGE` at that key of this table.
    pub fn adapter_fault(&self, fault: &str) -> Error {
        let at_key = |(key, message)| Some(self.get(key)?.fault(message));
        fault.split_once(": ").and_then(at_key).unwrap_or_else(|| self.fault(fault))
    }

    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>> {
        let table = self.value.as_table().ok_or_else(|| self.fault("must be a table"))?;
        let dot = if self.path.is_empty() { "" } else { "." };
        let entries = table.iter().map(|(key, value)| {
            let name: &str = key.get_ref();
            let path = format!("{}{dot}{name}", self.path);
            (name, Self { path, offset: key.span().start, value: value.get_ref(), ..*self })
        });
        Ok(entries.collect())
    }

    /// The entries of a table such as `[providers]`, whose keys are names that plans use.
    pub fn named(&self, key: &str) -> Result<Vec<(&'a str, Self)>> {
        let entries = self.read(key, Self::entries)?.unwrap_or_default();
        let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let is_name = |name: &str| (1..=64).contains(&name.len()) && name.chars().all(is_plain);
        match entries.iter().find(|(name, _)| !is_name(name)) {
            Some((_, entry)) => Err(self.source.fault(
                entry.offset,
                format_args!("{key}: a name takes up to 64 letters, digits, `-`, `_` and `.`"),
            )),
            None => Ok(entries),
        }
    }

    /// Refuses a table that has any other key.
    pub fn only(&self, known: &[&str]) -> Result<()> {
        let unknown = self.entries()?.into_iter().filter(|(key, _)| !known.contains(key));
        let Some((key, entry)) = unknown.min_by_key(|(_, entry)| entry.offset) else {
            return Ok(());
        };
        let guess = meant_by(key, known);
        let guess = guess.map(|meant| format!("; did you mean {meant}?")).unwrap_or(".".into());
        let at_key = Self { offset: entry.offset, ..self.clone() };
        Err(at_key.fault(format_args!("unknown key{guess} Known here: {}", listed(known))))
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        self.entries().ok()?.into_iter().find(|(name, _)| *name == key).map(|(_, entry)| entry)
    }

    pub fn read<T>(&self, key: &str, read: impl FnOnce(&Self) -> Result<T>) -> Result<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    pub fn require(&self, key: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| self.fault(format_args!("needs the key {key}")))
    }

    /// The one of `kinds` that this table's `kind` names.
    pub fn kind<K: Copy>(&self, kinds: &[K], name: impl Fn(K) -> &'static str) -> Result<K> {
        let names = listed(kinds.iter().map(|kind| name(*kind)));
        let Some(setting) = self.get("kind") else {
            let entries = self.entries()?;
            let misspelt = entries.iter().find(|(key, _)| nearest(key, ["kind"]).is_some());
            let offset = misspelt.map_or(self.offset, |(_, entry)| entry.offset);
            let at = Self { offset, ..self.clone() };
            return Err(at.fault(format_args!("needs the key kind, which is one of: {names}")));
        };
        let given = setting.text()?;
        let kind = kinds.iter().copied().find(|kind| name(*kind) == given);
        kind.ok_or_else(|| setting.fault(format_args!("is not supported; use one of: {names}")))
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        let array = self.value.as_array().ok_or_else(|| self.fault("must be a list, in [ ]"))?;
        let items = array.iter().map(|item| Self {
            offset: item.span().start,
            value: item.get_ref(),
            ..self.clone()
        });
        Ok(items.collect())
    }

    pub fn list<T>(&self, read: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        self.items()?.iter().map(read).collect()
    }

    pub fn text(&self) -> Result<&'a str> {
        self.value.as_str().ok_or_else(|| self.fault("must be text, in quotes"))
    }

    /// Text in which rota fills in nothing, so that a reference there would be taken for the value.
    pub fn literal(&self) -> Result<&'a str> {
        let text = self.text()?;
        let is_variable = |piece: &Piece| matches!(piece, Piece::Variable { .. });
        let has_variable = references::split(text).is_ok_and(|all| all.iter().any(is_variable));
        if has_variable || text.starts_with("env:") || text.starts_with("secret:") {
            return Err(self.fault("takes no variable or secret; write the value itself"));
        }
        Ok(text)
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        self.list(|item| Ok(item.literal()?.to_owned()))
    }

    /// Text that names one of the `configured` things.
    pub fn reference<'n>(
        &self,
        what: &str,
        configured: impl IntoIterator<Item = &'n str>,
    ) -> Result<String> {
        let (given, configured) = (self.text()?, Vec::from_iter(configured));
        if configured.contains(&given) {
            return Ok(given.to_owned());
        }
        Err(self.fault(format_args!("unknown {what}; configured: {}", listed(configured))))
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self) -> Result<T> {
        self.text()?.parse().map_err(|refusal| self.fault(refusal))
    }

    pub fn flag(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.fault("must be true or false, without quotes"))
    }

    pub fn positive(&self) -> Result<u32> {
        let number = self.integer().and_then(|number| u32::try_from(number).ok());
        let message = "must be a whole number from 1 to 4294967295, without quotes";
        number.filter(|number| *number > 0).ok_or_else(|| self.fault(message))
    }

    pub fn usd(&self) -> Result<Usd> {
        let fraction = self.value.as_float().and_then(|float| float.as_str().parse().ok());
        let dollars = fraction.or(self.integer().map(|whole| whole as f64));
        let message = "must be an amount of dollars, such as 10 or 0.25, without quotes";
        dollars.and_then(Usd::from_dollars).ok_or_else(|| self.fault(message))
    }

    pub fn date(&self) -> Result<Date> {
        let bare = self.value.as_datetime().map(ToString::to_string);
        let text = bare.as_deref().or(self.value.as_str());
        let date = text.filter(|text| text.len() == "2027-01-31".len());
        let message = "must be a date, such as 2027-01-31";
        date.and_then(|date| date.parse().ok()).ok_or_else(|| self.fault(message))
    }

    /// A path with `~` expanded and links resolved.
    pub fn path(&self, host: &Host) -> Result<PathBuf> {
        let path = host.expand(self.literal()?).filter(|path| path.is_absolute());
        Ok(resolved(&path.ok_or_else(|| self.fault("must be a path that starts with / or ~/"))?))
    }

    /// The value as JSON. A bare date or time is text, as is a number that JSON cannot hold.
    pub fn json(&self) -> Value {
        match self.value {
            DeValue::String(text) => text.to_string().into(),
            DeValue::Boolean(flag) => (*flag).into(),
            DeValue::Datetime(time) => time.to_string().into(),
            DeValue::Integer(whole) => {
                self.integer().map_or_else(|| whole.to_string().into(), Value::from)
            }
            DeValue::Float(float) => {
                float.as_str().parse().map_or_else(|_| float.as_str().into(), Value::Number)
            }
            DeValue::Array(_) => self.items().iter().flatten().map(Self::json).collect(),
            DeValue::Table(_) => {
                self.entries().iter().flatten().map(|(key, entry)| (*key, entry.json())).collect()
            }
        }
    }

    pub fn integer(&self) -> Option<i64> {
        let integer = self.value.as_integer()?;
        i64::from_str_radix(integer.as_str(), integer.radix()).ok()
    }
}
