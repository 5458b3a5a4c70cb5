//! Changes that span rows, a file to a command. Each keeps the promises in `docs/architecture.md`.

mod accept_event;
mod add_notice;
mod advance;
mod announce;
mod attend;
mod cancel;
mod change_plan;
mod change_thread;
mod claim;
mod clock;
mod decide;
mod declare;
mod enqueue;
mod fail_damaged_run;
mod finish;
mod fire;
mod prune;
mod recover;
mod redeliver;
mod spend;
mod wait;

pub use accept_event::event_key;
pub use advance::{Action, Advance, Advanced, Lease};
pub use attend::TurnUpdates;
pub use claim::{Claim, Claimed};
