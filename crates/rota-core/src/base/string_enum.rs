//! Enums that are spelled as fixed words in JSON, in SQL and on the command line.

// A crate that declares such an enum need not depend on schemars itself.
#[doc(hidden)]
pub use schemars;

/// Declares such an enum, with `ALL`, `WORDS`, `as_str`, `Display`, `FromStr`, serde and a schema.
/// `pub enum NAME as "OTHER"` gives the schema another name.
#[macro_export]
macro_rules! string_enum {
    ($(#[$meta:meta])* pub enum $name:ident $(as $schema_name:literal)? {
        $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            pub const WORDS: &[&str] = &[$($word),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl $crate::base::string_enum::schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                [$($schema_name,)? stringify!($name)][0].into()
            }

            fn json_schema(_: &mut $crate::base::string_enum::schemars::SchemaGenerator) -> $crate::base::string_enum::schemars::Schema {
                $crate::base::string_enum::schemars::json_schema!({"type": "string", "enum": Self::WORDS})
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(given: &str) -> Result<Self, String> {
                let is_given = |it: &Self| $crate::base::string_enum::same(given, it.as_str());
                let found = Self::ALL.iter().copied().find(is_given);
                found.ok_or_else(|| format!("must be one of: {}", Self::WORDS.join(", ")))
            }
        }
    };
}

/// Whether `given` is `word`, whatever its letter case and its choice of `-`, `_` or a space.
pub fn same(given: &str, word: &str) -> bool {
    let fold = |c: char| if matches!(c, '-' | ' ') { '_' } else { c.to_ascii_lowercase() };
    given.trim().chars().map(fold).eq(word.chars().map(fold))
}
