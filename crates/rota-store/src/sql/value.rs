//! Rust values to and from columns.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use rota_core::base::{Code, Error, PlanId, Result, RunId, ThreadId, Usd};
use rota_core::plan::{Permission, PlanState, Suspension, TargetKind};
use rota_core::run::node::{NodeAffinity, NodeState};
use rota_core::run::{DeliveryStatus, Disposition, NoticeKind, Reason, Status, TriggerKind};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Int(i64),
    Text(String),
}

/// A result's columns, which are taken in order.
#[derive(Debug)]
pub struct Row(std::vec::IntoIter<Value>);

impl From<Vec<Value>> for Row {
    fn from(values: Vec<Value>) -> Self {
        Self(values.into_iter())
    }
}

impl Row {
    pub(crate) fn into_values(self) -> std::vec::IntoIter<Value> {
        self.0
    }

    pub fn take<T: FromColumn>(&mut self) -> Result<T> {
        self.0.next().and_then(T::from_column).ok_or_else(damaged::<T>)
    }

    pub fn take_json<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.take::<Json<T>>().map(|json| json.0)
    }

    pub fn take_optional_json<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        Ok(self.take::<Option<Json<T>>>()?.map(|json| json.0))
    }
}

pub(crate) fn damaged<T>() -> Error {
    let what = std::any::type_name::<T>();
    Error::new(
        Code::InternalError,
        format!("a stored record ({what}) cannot be read; restore a backup"),
    )
}

pub trait ToColumn {
    fn to_column(&self) -> Value;
}

pub trait FromColumn: Sized {
    fn from_column(value: Value) -> Option<Self>;
}

/// A statement's parameters.
#[macro_export]
macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$($crate::sql::ToColumn::to_column(&$value)),*]
    };
}

/// A value that is kept as JSON text.
pub struct Json<T>(pub T);

impl<T: Serialize> ToColumn for Json<T> {
    /// What is stored this way has only text for keys, and so always has a JSON form.
    fn to_column(&self) -> Value {
        serde_json::to_string(&self.0).map_or(Value::Null, Value::Text)
    }
}

impl<T: DeserializeOwned> FromColumn for Json<T> {
    fn from_column(value: Value) -> Option<Self> {
        serde_json::from_str(&String::from_column(value)?).ok().map(Json)
    }
}

impl<T: ToColumn + ?Sized> ToColumn for &T {
    fn to_column(&self) -> Value {
        (**self).to_column()
    }
}

impl<T: ToColumn> ToColumn for Option<T> {
    fn to_column(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_column)
    }
}

impl<T: FromColumn> FromColumn for Option<T> {
    fn from_column(value: Value) -> Option<Self> {
        if value == Value::Null { Some(None) } else { T::from_column(value).map(Some) }
    }
}

impl ToColumn for str {
    /// PostgreSQL refuses NUL in text, so neither database is sent one.
    fn to_column(&self) -> Value {
        Value::Text(self.replace('\0', "\u{fffd}"))
    }
}

macro_rules! columns {
    ($variant:ident: $($type:ty => $to:expr, $from:expr;)+) => {$(
        impl ToColumn for $type {
            fn to_column(&self) -> Value {
                let to: fn(&$type) -> Value = $to;
                to(self)
            }
        }

        impl FromColumn for $type {
            fn from_column(value: Value) -> Option<Self> {
                let Value::$variant(stored) = value else { return None };
                $from(stored)
            }
        }
    )+};
}

fn saturated(number: impl TryInto<i64>) -> Value {
    Value::Int(number.try_into().unwrap_or(i64::MAX))
}

columns! { Int:
    i64 => |n| Value::Int(*n), Some;
    u64 => |n| saturated(*n), |n| u64::try_from(n).ok();
    u32 => |n| saturated(*n), |n| u32::try_from(n).ok();
    usize => |n| saturated(*n), |n| usize::try_from(n).ok();
    bool => |flag| saturated(*flag), |n| Some(n != 0);
    Usd => |usd| Value::Int(usd.nanos()), |n| Some(Usd::from_nanos(n));
    Timestamp => |at| Value::Int(at.as_microsecond()), |n| Timestamp::from_microsecond(n).ok();
    Duration => |d| saturated(d.as_micros()), |n| u64::try_from(n).ok().map(Duration::from_micros);
}

columns! { Text:
    String => |text| text.as_str().to_column(), Some;
    Date => |day| Value::Text(day.to_string()), |text: String| text.parse().ok();
}

macro_rules! ids {
    ($($type:ty),+) => {
        columns! { Text: $($type => |id| id.as_str().to_column(), |id: String| Some(id.into());)+ }
    };
}

macro_rules! string_enums {
    ($($type:ty),+) => {
        columns! { Text: $($type => |w| w.as_str().to_column(), |w: String| w.parse().ok();)+ }
    };
}

ids!(PlanId, RunId, ThreadId);
string_enums!(DeliveryStatus, Disposition, NoticeKind, Permission, PlanState);
string_enums!(NodeState, NodeAffinity);
string_enums!(Reason, Status, Suspension, TargetKind, TriggerKind);
