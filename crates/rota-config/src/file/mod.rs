//! TOML files: their text, the place of each value, and decoding those into types.

mod credentials;
mod decoder;
pub mod references;
mod setting;
mod source;
mod values;

pub use credentials::Credentials;
pub use decoder::{Mode, decode, decode_kind};
pub use setting::Setting;
pub use source::Source;
pub use values::{Arguments, Day, Dollars, Filled, LocalPath, Variables};
