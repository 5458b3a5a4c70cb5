//! Ids, money, errors and text. Nothing here knows of plans.

pub mod digest;
mod error;
mod escapes;
mod fields;
mod id;
mod money;
pub mod random;
pub mod string_enum;
pub mod text;
mod time;

pub use error::*;
pub use escapes::*;
pub use fields::*;
pub use id::*;
pub use money::*;
pub use time::*;
