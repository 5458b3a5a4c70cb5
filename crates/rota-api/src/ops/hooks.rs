use rota_core::event::hook::HookRequest;
use rota_core::id::{PlanId, RunId};
use rota_core::run::{Reason, Status};

use super::data;

data! {
    /// A request to a plan's webhook, which carries its own proof.
    pub struct CallHook {
        /// The whole id: a stranger cannot look plans up by name.
        plan_id: PlanId,
        request: HookRequest,
    }

    /// Gives a webhook a new secret. The old one stops working at once.
    pub struct RotateHook {
        plan: String,
    }

    /// All that a sender learns.
    pub struct HookReceipt {
        /// This event had come before, and the rest is about its first coming.
        replayed: bool,
        /// False if it was recorded as skipped.
        accepted: bool,
        run_id: RunId,
        status: Status,
        reason: Option<Reason>,
    }

    pub struct Webhook {
        /// Only the path, while the daemon is down.
        url: String,
        /// Null for a caller who could not change the plan, for every run, and for an agent
        /// except as it makes the plan.
        secret: Option<String>,
    }
}
