//! JSON Schemas for jiff's types, which schemars has only for an older version of jiff. A field
//! names one of these in `#[schemars(with = "…")]`.

/// Gives a type the schema of a string with these further keywords.
macro_rules! string_schema {
    ($name:ty, $($keyword:literal: $value:tt),+) => {
        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", $($keyword: $value),+})
            }
        }
    };
}
pub(crate) use string_schema;

pub struct TimestampSchema;
string_schema!(TimestampSchema, "format": "date-time");

pub struct DateSchema;
string_schema!(DateSchema, "format": "date");
