//! Each operation's declaration: its fields, its reply, who may ask for it, and its REST routes.
//!
//! A field called `plan`, `run` or `thread` takes an id or a prefix of at least four characters; a
//! plan may also be given by name. `cursor` takes the last page's `next_cursor`, and `limit` is
//! from 1 to [`MAX_PAGE`].

mod channels;
mod daemon;
mod drain;
mod files;
mod hooks;
mod instance;
mod operating;
mod options;
mod overview;
mod plans;
mod runs;
mod sessions;
mod threads;
mod turns;
mod usage;

use std::collections::BTreeMap;

pub use channels::*;
pub use daemon::*;
pub use drain::*;
pub use files::*;
pub use hooks::*;
pub use instance::*;
pub use operating::*;
pub use options::*;
pub use overview::*;
pub use plans::*;
pub use runs::*;
pub use sessions::*;
pub use threads::*;
pub use turns::*;
pub use usage::*;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

pub use crate::arguments::{DEFAULT_PAGE, MAX_PAGE};
use crate::rest::Route;
use crate::{Descriptor, Request};

pub fn all() -> impl Iterator<Item = &'static Descriptor> {
    [
        plans::OPERATIONS,
        files::OPERATIONS,
        runs::OPERATIONS,
        threads::OPERATIONS,
        hooks::OPERATIONS,
        channels::OPERATIONS,
        options::OPERATIONS,
        instance::OPERATIONS,
        usage::OPERATIONS,
        drain::OPERATIONS,
        operating::OPERATIONS,
        overview::OPERATIONS,
        sessions::OPERATIONS,
        turns::OPERATIONS,
    ]
    .into_iter()
    .flatten()
}

pub fn routes() -> impl Iterator<Item = Route> {
    [
        plans::routes(),
        files::routes(),
        runs::routes(),
        threads::routes(),
        hooks::routes(),
        channels::routes(),
        options::routes(),
        instance::routes(),
        usage::routes(),
        drain::routes(),
        operating::routes(),
    ]
    .into_iter()
    .flatten()
}

impl<'de> Deserialize<'de> for Request {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut named = BTreeMap::<String, Value>::deserialize(deserializer)?;
        let (name, fields) = (named.pop_first().filter(|_| named.is_empty()))
            .ok_or_else(|| de::Error::custom("a request names exactly one operation"))?;
        let descriptor = (all().find(|descriptor| descriptor.info.name == name))
            .ok_or_else(|| de::Error::custom("there is no such operation"))?;
        (descriptor.decode)(fields).map_err(de::Error::custom)
    }
}

/// A reply with nothing to add.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Done {}
