use rota_core::daemon::drain::Drain;
use rota_schedule::Period;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::rest::Verb::{Delete, Post};
use crate::rest::{Arguments, Route};
use crate::{Access, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] = &[declare::<StartDrain>(), declare::<Release>()];

/// For a while no slot fires, no run starts, and running runs stop at their next step.
/// Asking again replaces the time at which that ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StartDrain {
    /// From 1s to 24h. By default 15m.
    pub duration: Option<Period>,
    /// Only this node of a cluster. Slots still fire, and its runs go on elsewhere.
    pub node: Option<String>,
}

impl Operation for StartDrain {
    type Reply = DrainReply;
    const INFO: Info = Info::write("StartDrain", Access::WRITE_SETTINGS);
    const ROUTES: &[Route<Self>] = &[Route::new(Post, "/v1/drain", "start_drain", start_drain)
        .about("Start no run for a while, and stop running ones at their next step")
        .example(|| json!({"duration": "1s"}))];
}

fn start_drain(given: &mut Arguments) -> StartDrain {
    given.note::<Period>("duration", "From 1s to 24h; 15m by default");
    StartDrain {
        duration: given.fields.parsed("duration"),
        node: given.word("node", "Only this node of a cluster"),
    }
}

/// Ends a drain early. From the owner, it also ends the pause after a restore.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Release {
    /// Only the drain of this node of a cluster.
    pub node: Option<String>,
}

impl Operation for Release {
    type Reply = ReleaseReply;
    const INFO: Info = Info::write("Release", Access::WRITE_SETTINGS);
    const ROUTES: &[Route<Self>] = &[Route::new(Delete, "/v1/drain", "release", |given| Self {
        node: given.word("node", "Only the drain of this node of a cluster"),
    })
    .about("End a drain early")];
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
