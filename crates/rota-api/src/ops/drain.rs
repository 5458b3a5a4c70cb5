use rota_core::daemon::drain::Drain;
use rota_schedule::Period;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::rest::Route;
use crate::rest::Verb::{Delete, Post};
use crate::{Access, operations};

operations! {
    /// For a while no slot fires, no run starts, and running runs stop at their next step.
    /// Asking again replaces the time at which that ends.
    StartDrain -> DrainReply: write(Access::WRITE_SETTINGS) {
        /// From 1s to 24h. By default 15m.
        duration: Option<Period>,
        /// Only this node of a cluster. Slots still fire, and its runs go on elsewhere.
        node: Option<String>,
    }

    /// Ends a drain early. From the owner, it also ends the pause after a restore.
    #[derive(Default)]
    Release -> ReleaseReply: write(Access::WRITE_SETTINGS) {
        /// Only the drain of this node of a cluster.
        node: Option<String>,
    }
}

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Post, "/v1/drain", "start_drain", |given| {
            given.note::<Period>("duration", "From 1s to 24h; 15m by default");
            StartDrain {
                duration: given.fields.parsed("duration"),
                node: given.word("node", "Only this node of a cluster"),
            }
        })
        .about("Start no run for a while, and stop running ones at their next step")
        .example(|| json!({"duration": "1s"})),
        Route::new(Delete, "/v1/drain", "release", |given| Release {
            node: given.word("node", "Only the drain of this node of a cluster"),
        })
        .about("End a drain early"),
    ]
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DrainReply {
    pub drain: Drain,
    /// How many runs are still in a step.
    pub running: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseReply {
    /// Empty if nothing was drained.
    pub released: Vec<Drain>,
}
