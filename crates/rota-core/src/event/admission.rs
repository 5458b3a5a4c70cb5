//! What becomes of an event: a run, a record of why not, or a refusal.

use std::time::Duration;

use jiff::Timestamp;

use crate::error::{Code, Error, Result};
use crate::firing::{self, Firing, Unfinished};
use crate::plan::{Plan, PlanSpec, PlanState};
use crate::run::Reason;

pub const RATE_WINDOW: Duration = Duration::from_secs(60);

/// How many requests one webhook takes in a [`RATE_WINDOW`]. Each leaves a record, run or not.
const MAX_REQUESTS: u64 = 60;

/// A plan's earlier events.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recent {
    pub in_window: u64,
    pub run_in_window: u64,
    pub run_today: u64,
}

/// Refuses a request that comes too soon. Nothing is recorded, so its sender may repeat it.
pub fn check_rate(spec: &PlanSpec, recent: Recent) -> Result<()> {
    let limit = if recent.in_window >= MAX_REQUESTS {
        format!("a webhook takes {MAX_REQUESTS} requests a minute")
    } else if is_too_soon(spec, recent) {
        "an agent plan made over MCP runs at most once a minute".into()
    } else {
        return Ok(());
    };
    Err(Error::new(Code::RateLimited, format!("{limit}; send this one again in a minute")))
}

fn is_too_soon(spec: &PlanSpec, recent: Recent) -> bool {
    spec.throttled && recent.run_in_window > 0
}

pub fn admit(plan: &Plan, recent: Recent, runs: Unfinished, now: Timestamp) -> Firing {
    let (spec, policy) = (&plan.spec, &plan.spec.policy);
    let is_day_full = policy.max_runs_per_day.is_some_and(|most| recent.run_today >= most.into());
    Firing::Skip(match plan.state() {
        PlanState::Ended => Reason::MaxRuns,
        PlanState::Suspended => Reason::Suspended,
        PlanState::Paused => Reason::Paused,
        _ if !firing::in_active_hours(policy, &spec.zone(), now, now) => Reason::InactiveHours,
        _ if is_day_full => Reason::MaxRunsPerDay,
        _ if is_too_soon(spec, recent) => Reason::RateLimit,
        PlanState::Active => return firing::on_overlap(spec, false, runs),
    })
}
