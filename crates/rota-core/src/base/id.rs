//! Ids. They are random throughout, so that a short prefix is enough for a person to type.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::random;

/// How much of an id is shown to people.
const SHORT: usize = 8;

macro_rules! id {
    ($name:ident) => {
        #[derive(
            Clone,
            Debug,
            PartialEq,
            Eq,
            PartialOrd,
            Ord,
            Hash,
            Serialize,
            Deserialize,
            schemars::JsonSchema,
        )]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn random() -> Self {
                Self(random::text::<16>())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }

            pub fn short(&self) -> &str {
                crate::base::text::head(&self.0, SHORT)
            }
        }

        impl From<String> for $name {
            fn from(id: String) -> Self {
                Self(id)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

id!(PlanId);
id!(RunId);
id!(ThreadId);

impl PlanId {
    /// Whether rota could have made it.
    pub fn is_well_formed(&self) -> bool {
        self.0.len() == 16 && self.0.bytes().all(|c| c.is_ascii_digit() || c.is_ascii_lowercase())
    }
}
