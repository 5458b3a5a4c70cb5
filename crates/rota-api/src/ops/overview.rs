use jiff::Timestamp;
use jiff::civil::Date;
use rota_core::id::{PlanId, RunId};
use rota_core::money::Usd;
use rota_core::run::{RunDetail, Status};

use super::data;
use crate::{Access, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] =
    &[declare::<Glance>(), declare::<Overview>(), declare::<Trends>()];

/// How far the timeline reaches each way.
pub const TIMELINE_HOURS: i64 = 24;
/// A lane has at most one mark in each span of this length, counted from now.
pub const MARK_MINUTES: i64 = 30;

data! {
    /// The little that every page shows.
    pub struct Glance {}

    /// What needs a person, what went wrong lately, and what runs around now.
    pub struct Overview {}

    /// How some plans have been doing.
    pub struct Trends {
        /// At most a page of them.
        plans: Vec<PlanId>,
        /// As in [`super::ViewUsage`].
        days: Option<u32>,
    }

    pub struct GlanceReply {
        now: Timestamp,
        timezone: Option<String>,
        /// Runs that wait for an approval, an answer or a verdict on a call in doubt.
        waiting_for_person: u64,
        unread: u64,
    }

    pub struct OverviewReply {
        now: Timestamp,
        /// The first few runs that wait for a person.
        waiting: Vec<RunDetail>,
        /// How many runs failed or ended uncertain within the timeline.
        failed: u64,
        /// The latest of those for each of a few plans, without its output.
        failures: Vec<RunDetail>,
        /// A few plans: those in trouble, then those due soonest, then those that ran last.
        lanes: Vec<Lane>,
    }

    pub struct Lane {
        plan_id: PlanId,
        name: String,
        /// In the order of time. Of runs that share a span, the one that most needs attention.
        runs: Vec<Outcome>,
        /// The first slot of each span that has one.
        slots: Vec<Timestamp>,
    }

    pub struct Outcome {
        run_id: RunId,
        due_at: Timestamp,
        status: Status,
    }

    pub struct TrendsReply {
        /// In the order that they were asked for.
        trends: Vec<Trend>,
    }

    pub struct Trend {
        plan_id: PlanId,
        /// Its last runs, less rehearsals. Oldest first.
        outcomes: Vec<Outcome>,
        /// The days on which it called a model.
        days: Vec<DaySpend>,
    }

    pub struct DaySpend {
        day: Date,
        calls: u64,
        cost_usd: Usd,
    }
}

impl Operation for Glance {
    type Reply = GlanceReply;
    const INFO: Info = Info::read("Glance", Access::Owner);
}

impl Operation for Overview {
    type Reply = OverviewReply;
    const INFO: Info = Info::read("Overview", Access::Owner);
}

impl Operation for Trends {
    type Reply = TrendsReply;
    const INFO: Info = Info::read("Trends", Access::Owner);
}
