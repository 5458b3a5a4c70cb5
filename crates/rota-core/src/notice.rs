//! What people are told.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::{PlanId, RunId};
use crate::run::Status;
use crate::words;

words! {
    pub enum NoticeKind {
        RunFinished = "run.finished",
        RunWaiting = "run.waiting",
        PlanSuspended = "plan.suspended",
        PlanStranded = "plan.stranded",
        BudgetWarning = "budget.warning",
    }
}

/// A notice as the inbox keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InboxItem {
    /// Rises with time.
    pub id: u64,
    #[serde(rename = "type")]
    pub kind: NoticeKind,
    pub at: Timestamp,
    pub plan_id: PlanId,
    pub plan_name: String,
    pub run_id: Option<RunId>,
    /// The run's status at the time.
    pub status: Option<Status>,
    pub text: String,
    pub read: bool,
}
