//! Changes that span rows, a file to a command. Each keeps the promises in `docs/architecture.md`.

mod advance;
mod announce;
mod arrive;
mod attend;
mod cancel;
mod change_plan;
mod change_thread;
mod claim;
mod clock;
mod decide;
mod declare;
mod enqueue;
mod finish;
mod fire;
mod prune;
mod recover;
mod redeliver;
mod spend;
mod tell;
mod wait;
mod write_off;

pub use advance::{Action, Advance, Advanced, Lease};
pub use arrive::event_key;
pub use attend::Tidings;
pub use claim::{Claim, Claimed};
