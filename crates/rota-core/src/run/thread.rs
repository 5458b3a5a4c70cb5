//! A thread: a conversation with a model, which one run at a time continues.

use jiff::Timestamp;
use rota_schedule::TimestampSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{Code, Error, PlanId, Result, RunId, ThreadId};
use crate::plan::{ModelChoice, ModelFields};
use crate::ports::AgentConversation;
use crate::string_enum;

string_enum! {
    pub enum ThreadAction {
        Archive = "archive",
        Restore = "restore",
        Delete = "delete",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Thread {
    pub id: ThreadId,
    /// The plan that opened it, and the revision that last ran in it. That revision gives the
    /// thread its project, rights and chat.
    pub plan_id: PlanId,
    pub plan_revision: u64,
    pub model: ModelChoice,
    /// Where a coding agent keeps what was said.
    pub conversation: Option<AgentConversation>,
    pub archived: bool,
    /// The run whose turn it is, from its start to its end, waits included.
    pub active_run: Option<RunId>,
    pub turns: u32,
    /// The turn of the last compaction. Earlier turns are no longer sent to the model.
    pub first_turn: u32,
    pub updated_at: Timestamp,
}

impl Thread {
    pub fn new(
        id: ThreadId,
        (plan_id, plan_revision): (PlanId, u64),
        model: ModelChoice,
        now: Timestamp,
    ) -> Self {
        Self {
            id,
            plan_id,
            plan_revision,
            model,
            conversation: None,
            archived: false,
            active_run: None,
            turns: 0,
            first_turn: 0,
            updated_at: now,
        }
    }

    pub fn check_active(&self) -> Result<()> {
        if !self.archived {
            return Ok(());
        }
        let id = self.id.short();
        let message = format!("the thread is archived; `rota threads restore {id}` brings it back");
        Err(Error::new(Code::TargetInactive, message))
    }
}

/// A thread as results show it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThreadView {
    pub thread_id: ThreadId,
    /// The name of the plan that opened it.
    pub name: String,
    pub plan_id: PlanId,
    pub project: String,
    pub chat_id: Option<String>,
    #[serde(flatten)]
    pub model: ModelFields,
    pub permission: crate::plan::Permission,
    pub archived: bool,
    pub active_run_id: Option<RunId>,
    pub turns: u32,
    #[schemars(with = "TimestampSchema")]
    pub updated_at: Timestamp,
}
