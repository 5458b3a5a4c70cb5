//! Each operation's declaration: its fields, its reply, who may ask for it, and its REST routes.
//!
//! A field called `plan`, `run` or `thread` takes an id or a prefix of at least four characters; a
//! plan may also be given by name. `cursor` takes the last page's `next_cursor`, and `limit` is
//! from 1 to [`MAX_PAGE`].

mod channels;
mod daemon;
mod doctor;
mod drain;
mod files;
mod history;
mod hooks;
mod instance;
mod operating;
mod options;
mod overview;
mod pause;
mod plan_page;
mod plans;
mod runs;
mod sessions;
mod threads;
mod turns;
mod usage;

use std::collections::BTreeMap;

pub use channels::*;
pub use daemon::*;
pub use doctor::*;
pub use drain::*;
pub use files::*;
pub use history::*;
pub use hooks::*;
pub use instance::*;
pub use operating::*;
pub use options::*;
pub use overview::*;
pub use pause::*;
pub use plan_page::*;
pub use plans::*;
pub use runs::*;
pub use sessions::*;
pub use threads::*;
pub use turns::*;
pub use usage::*;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;

pub use crate::arguments::{DEFAULT_PAGE, MAX_PAGE};
use crate::rest::Route;
use crate::{Descriptor, Request};

type Routes = fn() -> Vec<Route>;

/// What each file declares. Some operations have no route.
const DECLARED: &[(&[Descriptor], Routes)] = &[
    (plans::OPERATIONS, plans::routes),
    (pause::OPERATIONS, pause::routes),
    (history::OPERATIONS, history::routes),
    (files::OPERATIONS, files::routes),
    (runs::OPERATIONS, runs::routes),
    (threads::OPERATIONS, threads::routes),
    (hooks::OPERATIONS, hooks::routes),
    (channels::OPERATIONS, channels::routes),
    (options::OPERATIONS, options::routes),
    (instance::OPERATIONS, instance::routes),
    (usage::OPERATIONS, usage::routes),
    (drain::OPERATIONS, drain::routes),
    (operating::OPERATIONS, operating::routes),
    (doctor::OPERATIONS, Vec::new),
    (overview::OPERATIONS, Vec::new),
    (plan_page::OPERATIONS, Vec::new),
    (sessions::OPERATIONS, Vec::new),
    (turns::OPERATIONS, Vec::new),
];

pub fn all() -> impl Iterator<Item = &'static Descriptor> {
    DECLARED.iter().flat_map(|(operations, _)| *operations)
}

pub fn routes() -> impl Iterator<Item = Route> {
    DECLARED.iter().flat_map(|(_, routes)| routes())
}

impl<'de> Deserialize<'de> for Request {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut named = BTreeMap::<String, Box<RawValue>>::deserialize(deserializer)?;
        let (name, fields) = (named.pop_first().filter(|_| named.is_empty()))
            .ok_or_else(|| de::Error::custom("a request names exactly one operation"))?;
        let descriptor = (all().find(|descriptor| descriptor.info.name == name))
            .ok_or_else(|| de::Error::custom("there is no such operation"))?;
        (descriptor.decode)(&fields).map_err(de::Error::custom)
    }
}

/// A reply with nothing to add.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Done {}
