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

use crate::Descriptor;

pub const DEFAULT_PAGE: u32 = 20;
pub const MAX_PAGE: u32 = 50;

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

/// Declares requests and replies, which are all plain data with public fields.
macro_rules! data {
    ($($(#[doc = $about:literal])* $(#[derive($derived:ident)])? pub struct $name:ident {
        $($(#[doc = $field_about:literal])* $(#[serde($how:ident $(= $with:literal)?)])? $field:ident: $type:ty,)*
    })+) => {$(
        $(#[doc = $about])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize $(, $derived)?)]
        pub struct $name {
            $($(#[doc = $field_about])* $(#[serde($how $(= $with)?)])? pub $field: $type,)*
        }

        // `for<'any>` puts each bound off until a route asks, so only what routes show needs a shape.
        impl $crate::shape::Shape for $name where $(for<'any> $type: $crate::shape::Shape,)* {
            fn schema(components: &mut $crate::shape::Components) -> serde_json::Value {
                let object = components.object(concat!($($about),*), &[$(
                    $crate::shape::Field::of::<$type>(stringify!($field), concat!($($field_about),*))
                        $(.$how())?
                ),*]);
                components.name(stringify!($name), object)
            }
        }
    )+};
}
use data;

data! {
    /// A reply with nothing to add.
    pub struct Done {}
}
