//! Gives serde a file's values, with credentials filled in.
//!
//! The `toml` crate's own deserializer cannot look a credential up, and its errors quote the value
//! at fault. This one names the line and the key instead.

use std::collections::VecDeque;
use std::fmt::Display;

use rota_api::{Error, Result};
use rota_core::base::string_enum::same;
use rota_core::base::text::listed;
use serde::de::value::{MapDeserializer, StrDeserializer};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Expected, IntoDeserializer, Unexpected, Visitor,
};
use toml::de::DeValue;

use super::references::{self, Piece};
use super::setting::{Setting, unknown_key};
use crate::file::Credentials;
use crate::host::resolved;

/// How a string is read. A wrapper such as [`super::Filled`] changes it for what it holds.
#[derive(Clone, Copy)]
pub enum Mode {
    /// Rota fills in nothing, so it refuses a reference that would be taken for the value.
    Literal,
    Verbatim,
    Filled,
    /// Filled in, and masked even if it is written out.
    Secret,
    Path,
}

pub fn decode<T: DeserializeOwned>(setting: &Setting, credentials: &mut Credentials) -> Result<T> {
    let decoder = Decoder { setting, credentials, mode: Mode::Literal, read_keys: &[] };
    T::deserialize(decoder).map_err(|fault| fault.at(setting))
}

/// Decodes a table whose `kind` has been read already. A tagged enum would hide the lines of faults.
pub fn decode_kind<T: DeserializeOwned>(
    setting: &Setting,
    credentials: &mut Credentials,
    mode: Mode,
) -> Result<T> {
    let decoder = Decoder { setting, credentials, mode, read_keys: &["kind"] };
    T::deserialize(decoder).map_err(|fault| fault.at(setting))
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Placed(#[from] Error),
    /// A type's own word, which still lacks its line and key.
    #[error("{0}")]
    Unplaced(String),
}

impl Fault {
    fn at(self, setting: &Setting) -> Error {
        match self {
            Self::Placed(error) => error,
            Self::Unplaced(message) => setting.fault(message),
        }
    }
}

impl de::Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        Self::Unplaced(message.to_string())
    }

    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("must be {expected}"))
    }

    fn invalid_value(given: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(given, expected)
    }

    fn unknown_variant(_: &str, known: &[&str]) -> Self {
        Self::custom(format_args!("must be one of: {}", listed(known)))
    }

    fn unknown_field(key: &str, known: &[&str]) -> Self {
        Self::Unplaced(unknown_key(key, known))
    }

    fn missing_field(key: &str) -> Self {
        Self::custom(format_args!("needs the key {key}"))
    }
}

struct Decoder<'a, 'host> {
    setting: &'a Setting<'a>,
    credentials: &'a mut Credentials<'host>,
    mode: Mode,
    read_keys: &'a [&'a str],
}

impl Decoder<'_, '_> {
    fn text(self) -> Result<String> {
        let Self { setting, credentials, mode, .. } = self;
        let text = setting.text()?;
        let is_variable = |piece: &Piece| matches!(piece, Piece::Variable { .. });
        let has_variable = references::split(text).is_ok_and(|all| all.iter().any(is_variable));
        match mode {
            Mode::Verbatim => Ok(text.into()),
            Mode::Filled => credentials.fill(setting, text, false),
            Mode::Secret => credentials.fill(setting, text, true),
            _ if has_variable || text.starts_with("env:") || text.starts_with("secret:") => {
                Err(setting.fault("takes no variable or secret; write the value itself"))
            }
            Mode::Literal => Ok(text.into()),
            Mode::Path => {
                let path = credentials.host.expand(text).filter(|path| path.is_absolute());
                let path =
                    path.and_then(|path| resolved(&path).into_os_string().into_string().ok());
                path.ok_or_else(|| setting.fault("must be a path that starts with / or ~/"))
            }
        }
    }

    /// Every whole number in the configuration is a count, a size or a port.
    fn positive<'de, V: Visitor<'de>>(self, most: u32, visitor: V) -> Result<V::Value, Fault> {
        match self.setting.integer().filter(|number| (1..=most.into()).contains(number)) {
            Some(number) => visitor.visit_i64(number),
            None => Err(Fault::Unplaced(format!(
                "must be a whole number from 1 to {most}, without quotes"
            ))),
        }
    }
}

impl<'de> de::Deserializer<'de> for Decoder<'_, '_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.setting.value {
            DeValue::String(_) => self.deserialize_string(visitor),
            DeValue::Array(_) => self.deserialize_seq(visitor),
            DeValue::Table(_) => self.deserialize_map(visitor),
            _ => (self.setting.json().deserialize_any(visitor))
                .map_err(|_| Fault::Unplaced("is of the wrong type".into())),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_string(self.text()?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let refusal = || self.setting.fault("must be true or false, without quotes");
        visitor.visit_bool(self.setting.value.as_bool().ok_or_else(refusal)?)
    }

    fn deserialize_u16<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.positive(u16::MAX.into(), visitor)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.positive(u32::MAX, visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_some(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        words: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let is_given = |word: &&&str| self.setting.value.as_str().is_some_and(|it| same(it, word));
        let word = words.iter().find(is_given).ok_or(de::Error::unknown_variant("", words));
        word.and_then(|word| visitor.visit_enum(word.into_deserializer()))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let mode = match name {
            "Arguments" => Mode::Verbatim,
            "Filled" => Mode::Filled,
            "LocalPath" => Mode::Path,
            "Secret" => Mode::Secret,
            "Variables" => {
                let filled = self.credentials.table(self.setting)?;
                return visitor.visit_newtype_struct(MapDeserializer::new(filled.into_iter()));
            }
            _ => self.mode,
        };
        visitor.visit_newtype_struct(Self { mode, ..self })
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let items = self.setting.items()?.into_iter().map(|item| ("", item));
        visitor.visit_seq(Children { entries: items.collect(), parent: self })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let entries = self.setting.entries()?.into_iter();
        let unread = entries.filter(|(key, _)| !self.read_keys.contains(key));
        visitor.visit_map(Children { entries: unread.collect(), parent: self })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        keys: &[&str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.setting.only(&[self.read_keys, keys].concat())?;
        self.deserialize_map(visitor)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u64 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

/// The entries of a table, or the items of a list, that are still to be read.
struct Children<'a, 'host> {
    entries: VecDeque<(&'a str, Setting<'a>)>,
    parent: Decoder<'a, 'host>,
}

impl<'de> de::SeqAccess<'de> for Children<'_, '_> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        let Some((_, setting)) = &self.entries.pop_front() else { return Ok(None) };
        let Decoder { credentials, mode, .. } = &mut self.parent;
        let value = seed.deserialize(Decoder { setting, credentials, mode: *mode, read_keys: &[] });
        Ok(Some(value.map_err(|fault| fault.at(setting))?))
    }
}

impl<'de> de::MapAccess<'de> for Children<'_, '_> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        self.entries.front().map(|(key, _)| seed.deserialize(StrDeserializer::new(key))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let value = de::SeqAccess::next_element_seed(self, seed)?;
        value.ok_or_else(|| Fault::Unplaced("lacks a value".into()))
    }
}
