//! What lets several daemons share a PostgreSQL database. `docs/cluster.md` has the rules.

mod clock;
mod heartbeat;
pub(crate) mod news;
mod place;
mod standing;
mod take_over;
mod upgrade;

pub(crate) use clock::ServerClock;
pub use heartbeat::{Beat, Heartbeat, Place};
pub use standing::{Standing, Term};
pub(crate) use upgrade::check_no_older_node_is_up;
