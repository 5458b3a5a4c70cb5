//! An `after` plan is a *dependent* of its *upstream* plan. Each has only one, so workflows are trees.

use rota_schedule::Rule;

use crate::access::rights::Actor;
use crate::access::token::Scope;
use crate::base::{Error, PlanId, Result};
use crate::plan::PlanSpec;
use crate::run::Status;

/// The most plans in a row. Messages end as they start, so a whole row can be one transaction.
pub const MAX_CHAIN: usize = 20;

const FIELD: &str = "schedule.plan_id";

pub fn of(spec: &PlanSpec) -> Option<PlanId> {
    match &spec.schedule {
        Rule::After { plan_id, .. } => Some(plan_id.clone().into()),
        _ => None,
    }
}

/// Whether a run of its upstream that ends with `status` is an event for this plan.
pub fn awaits(spec: &PlanSpec, status: Status) -> bool {
    matches!(spec.schedule, Rule::After { on, .. } if status == on.into())
}

/// A dependent receives its upstream's output, so whoever defines it must be able to read that.
pub fn check_rights(actor: &Actor, upstream: &PlanSpec) -> Result<()> {
    if actor.has(Scope::PlansRead) && actor.check(upstream).is_ok() {
        return Ok(());
    }
    Err(Error::denied(FIELD, "this plan would receive output that this caller may not read"))
}

/// Refuses to put the plan `own`, which heads a chain of `below` more, under the plans `above`.
pub fn check_chain(own: Option<&PlanId>, above: &[PlanId], below: usize) -> Result<()> {
    if own.is_some_and(|own| above.contains(own)) {
        Err(Error::invalid(FIELD, "would make a cycle: that plan runs after this one, or is it"))
    } else if above.len() + 1 + below > MAX_CHAIN {
        Err(Error::invalid(FIELD, format!("at most {MAX_CHAIN} plans may run one after another")))
    } else {
        Ok(())
    }
}
