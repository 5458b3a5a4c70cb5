use rota_core::drain::Drain;
use rota_schedule::Period;

use super::data;

data! {
    /// For a while no slot fires, no run starts, and running runs stop at their next step.
    /// Asking again replaces the time at which that ends.
    #[derive(Default)]
    pub struct StartDrain {
        /// From 1s to 24h. By default 15m.
        duration: Option<Period>,
        /// Only this node of a cluster. Slots still fire, and its runs go on elsewhere.
        node: Option<String>,
    }

    /// Ends a drain early. From the owner, it also ends the hold after a restore.
    #[derive(Default)]
    pub struct Release {
        /// Only the drain of this node of a cluster.
        node: Option<String>,
    }

    pub struct DrainReply {
        drain: Drain,
        /// How many runs are still in a step.
        running: u64,
    }

    pub struct ReleaseReply {
        /// Empty if nothing was drained.
        released: Vec<Drain>,
    }
}
