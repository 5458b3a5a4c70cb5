//! Each operation's request and reply.
//!
//! A field called `plan`, `run` or `thread` takes an id or a prefix of at least four characters; a
//! plan may also be given by name. `cursor` takes the last page's `next_cursor`, and `limit` is
//! from 1 to [`MAX_PAGE`].

mod channels;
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

pub const DEFAULT_PAGE: u32 = 20;
pub const MAX_PAGE: u32 = 50;

/// Declares requests and replies, which are all plain data with public fields.
macro_rules! data {
    ($($(#[$meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* $field:ident: $type:ty,)*
    })+) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }
    )+};
}
use data;

data! {
    /// A reply with nothing to add.
    pub struct Done {}
}
