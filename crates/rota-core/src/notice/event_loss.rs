//! What a plan's owner is told of events that did not run.

use crate::base::PlanId;
use crate::notice::Notice;
use crate::plan::{Overlap, PlanSpec};
use crate::run::NoticeKind;
use crate::string_enum;
use crate::trigger::firing::MAX_QUEUED_EVENTS;

string_enum! {
    /// Each is told at most once a day for a plan.
    pub enum EventLoss {
        /// The plan can hold no more.
        Full = "full",
        /// An event that was accepted waited for longer than `max_late`.
        TooLate = "too_late",
        /// The plan was stored when `skip` was the default.
        Skips = "skips",
    }
}

impl EventLoss {
    pub fn notice(self, id: &PlanId, spec: &PlanSpec) -> Notice {
        let (name, id) = (&spec.name, id.short());
        let text = match self {
            Self::Full => format!(
                "\"{name}\" has {MAX_QUEUED_EVENTS} events waiting, and refuses new ones until some \
                 have run. `rota runs {id}` shows what holds them up."
            ),
            Self::TooLate => format!(
                "\"{name}\" skipped an event that had waited for longer than policy.max_late, {}. \
                 `rota runs {id}` shows each that it skips.",
                spec.policy.max_late
            ),
            Self::Skips => format!(
                "\"{name}\" skips any event that comes while it is running, since it has `overlap: \
                 skip`. To run every event in turn, as new plans do, use `rota edit {id} --overlap \
                 all --max-late 7d`."
            ),
        };
        Notice::alert(NoticeKind::EventsSkipped, spec, text)
    }
}

/// Whether a plan drops the events that come during a run. A message has no run to speak of.
pub fn skips_events(spec: &PlanSpec) -> bool {
    spec.schedule.is_event()
        && spec.policy.overlap == Overlap::Skip
        && !spec.is_bound()
        && !spec.is_plain_message()
}
