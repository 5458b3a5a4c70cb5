//! JSON Schemas of replies, for the OpenAPI document.
//!
//! A reply gets its schema from its declaration in [`crate::ops`]. The core's types, which know
//! nothing of schemas, get theirs in `shown.rs`.

mod shown;

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use rota_core::fields::Object;
use rota_core::id::{PlanId, RunId, ThreadId};
use rota_core::money::Usd;
use rota_schedule::{ActiveHours, Period, TimeOfDay};
use serde_json::{Value, json};

/// A type whose JSON can be described.
pub trait Shape {
    fn schema(components: &mut Components) -> Value;
}

/// The schemas that others refer to by name.
#[derive(Default)]
pub struct Components(pub BTreeMap<&'static str, Value>);

impl Components {
    /// Keeps `schema` under `name`, and returns a reference to it.
    pub fn name(&mut self, name: &'static str, schema: Value) -> Value {
        let earlier = self.0.insert(name, schema);
        debug_assert!(earlier.is_none_or(|it| it == self.0[name]), "two types are called {name}");
        json!({"$ref": format!("#/components/schemas/{name}")})
    }

    /// Every field is required, since replies have their nulls present. Others are allowed, since a
    /// later version may add some.
    pub(crate) fn object(&mut self, about: &str, fields: &[Field]) -> Value {
        let (mut parts, mut properties) = (Vec::new(), Object::new());
        for field in fields.iter().filter(|field| !field.name.is_empty()) {
            let schema = (field.schema)(self);
            if field.is_flattened {
                parts.push(schema);
            } else {
                properties.insert(field.name.into(), described(schema, field.about));
            }
        }
        let required: Vec<_> = properties.keys().collect();
        let mut object = json!({"type": "object", "required": required, "properties": properties});
        if !parts.is_empty() {
            object["allOf"] = parts.into();
        }
        described(object, about)
    }
}

fn described(mut schema: Value, about: &str) -> Value {
    if !about.is_empty() {
        schema["description"] = about.trim().into();
    }
    schema
}

pub(crate) struct Field {
    name: &'static str,
    about: &'static str,
    schema: fn(&mut Components) -> Value,
    is_flattened: bool,
}

impl Field {
    pub fn of<T: Shape>(name: &'static str, about: &'static str) -> Self {
        Self { name, about, schema: T::schema, is_flattened: false }
    }

    /// Named as serde's attribute is, so that an attribute with no method here does not compile.
    pub fn flatten(self) -> Self {
        Self { is_flattened: true, ..self }
    }

    /// As [`Self::flatten`]. A field that no route sends is left out of the schema.
    pub fn skip_serializing_if(self) -> Self {
        self.rename("")
    }

    /// As [`Self::flatten`].
    pub fn rename(self, name: &'static str) -> Self {
        Self { name, ..self }
    }
}

macro_rules! plain {
    ($($($type:ty),+ => $schema:tt;)+) => {$($(
        impl Shape for $type {
            fn schema(_: &mut Components) -> Value {
                json!($schema)
            }
        }
    )+)+};
}

plain! {
    bool => {"type": "boolean"};
    u8, u32, u64, usize => {"type": "integer", "minimum": 0};
    i64 => {"type": "integer"};
    f64, Usd => {"type": "number"};
    String, PlanId, RunId, ThreadId => {"type": "string"};
    Period => {"type": "string", "examples": ["30m"]};
    TimeOfDay => {"type": "string", "examples": ["09:00"]};
    ActiveHours => {"type": "string", "examples": ["08:00-22:00"]};
    Timestamp => {"type": "string", "format": "date-time"};
    Date => {"type": "string", "format": "date"};
    Value, crate::ops::DaemonState => {};
}

impl<T: Shape> Shape for Option<T> {
    fn schema(components: &mut Components) -> Value {
        json!({"anyOf": [T::schema(components), {"type": "null"}]})
    }
}

impl<T: Shape> Shape for Range<T> {
    fn schema(components: &mut Components) -> Value {
        components.object("", &[Field::of::<T>("start", ""), Field::of::<T>("end", "Exclusive")])
    }
}

impl<T: Shape> Shape for Vec<T> {
    fn schema(components: &mut Components) -> Value {
        json!({"type": "array", "items": T::schema(components)})
    }
}
