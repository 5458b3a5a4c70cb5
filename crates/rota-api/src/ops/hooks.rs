use rota_core::event::hook::HookRequest;
use rota_core::id::{PlanId, RunId};
use rota_core::run::{Reason, Status};

use super::{PlanReply, data};
use crate::rest::Verb::Post;
use crate::rest::{Route, Success};
use crate::{Access, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] = &[declare::<CallHook>(), declare::<RotateHook>()];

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

impl Operation for CallHook {
    type Reply = HookReceipt;
    const INFO: Info = Info::write("CallHook", Access::Open).without_receipt();
    const ROUTES: &[Route<Self>] = &[Route::new(Post, "/hooks/{plan_id}", "call_hook", |given| {
        // The body is the sender's own, so the route has no arguments.
        Self { plan_id: given.id().into(), request: HookRequest::default() }
    })
    .about("Start a run of a webhook plan")
    .status(Success::Accepted)];
}

impl Operation for RotateHook {
    type Reply = PlanReply;
    const INFO: Info = Info::write("RotateHook", Access::WRITE_NO_MODEL);
    const ROUTES: &[Route<Self>] =
        &[Route::new(Post, "/v1/plans/{id}/rotate", "rotate_hook", |given| Self {
            plan: given.id(),
        })
        .about("Give a webhook plan a new secret. The old one stops working at once")];
}
