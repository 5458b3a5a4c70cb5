//! Reading and writing rows, a file to a table. Rules that span rows are in `commands`.

mod accounts;
mod arrivals;
mod chats;
mod declarations;
mod deliveries;
mod events;
mod hooks;
mod notices;
mod overview;
mod plans;
mod receipts;
mod runs;
mod threads;
mod tokens;

pub use accounts::*;
pub use chats::*;
pub use deliveries::*;
pub use plans::*;
pub use receipts::*;
pub use runs::*;
