//! A run: one execution of a plan, or the record that a slot was skipped.

pub mod coding;
pub mod decision;
pub mod gate;
pub mod journal;
pub mod node;
pub mod payload;
mod record;
pub mod run_context;
pub mod step;
pub mod thread;

use jiff::Timestamp;
pub use record::*;
use rota_schedule::TimestampSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::{PlanId, RunId, ThreadId, Usd};
use crate::conversation::ToolCall;
use crate::plan::ModelFields;
use crate::run::gate::Service;
use crate::settings::mask::Secrets;
use crate::string_enum;

string_enum! {
    pub enum Status {
        Queued = "queued",
        Running = "running",
        Waiting = "waiting",
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
        Skipped = "skipped",
        Uncertain = "uncertain",
    }
}

impl Status {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Waiting)
    }
}

string_enum! {
    /// The statuses that are final.
    pub enum EndStatus {
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
        Skipped = "skipped",
        Uncertain = "uncertain",
    }
}

impl From<EndStatus> for Status {
    fn from(status: EndStatus) -> Self {
        match status {
            EndStatus::Succeeded => Self::Succeeded,
            EndStatus::Failed => Self::Failed,
            EndStatus::Cancelled => Self::Cancelled,
            EndStatus::Skipped => Self::Skipped,
            EndStatus::Uncertain => Self::Uncertain,
        }
    }
}

string_enum! {
    /// Why a run has its status. `docs/reference.md` explains each.
    pub enum Reason {
        Retry = "retry",
        Approval = "approval",
        InDoubt = "in_doubt",
        Quota = "quota",
        Outage = "outage",
        ConversationOpen = "conversation_open",
        Timeout = "timeout",
        Budget = "budget",
        Limit = "limit",
        Blocked = "blocked",
        Verify = "verify",
        ToolsUnavailable = "tools_unavailable",
        ExitStatus = "exit_status",
        Sandbox = "sandbox",
        Configuration = "configuration",
        Auth = "auth",
        Provider = "provider",
        Truncated = "truncated",
        Refused = "refused",
        EmptyReply = "empty_reply",
        Interrupted = "interrupted",
        Replaced = "replaced",
        Overlap = "overlap",
        Missed = "missed",
        Precheck = "precheck",
        InactiveHours = "inactive_hours",
        MaxRunsPerDay = "max_runs_per_day",
        MaxRuns = "max_runs",
        RateLimit = "rate_limit",
        Paused = "paused",
        Suspended = "suspended",
        Deleted = "deleted",
        TargetInactive = "target_inactive",
        NothingNew = "nothing_new",
    }
}

string_enum! {
    pub enum TriggerKind as "Trigger" {
        Scheduled = "scheduled",
        Manual = "manual",
        Backfill = "backfill",
        Webhook = "webhook",
        After = "after",
    }
}

string_enum! {
    /// What became of input to a continued thread.
    pub enum Disposition {
        Started = "started",
        Steered = "steered",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub run_id: RunId,
    pub plan_id: PlanId,
    pub plan_name: String,
    pub plan_revision: u64,
    pub thread_id: Option<ThreadId>,
    pub trigger: TriggerKind,
    pub rehearsal: bool,
    /// Its slot, or the first of the slots that it records as missed.
    #[schemars(with = "TimestampSchema")]
    pub due_at: Timestamp,
    #[schemars(with = "Option<TimestampSchema>")]
    pub started_at: Option<Timestamp>,
    #[schemars(with = "Option<TimestampSchema>")]
    pub finished_at: Option<Timestamp>,
    pub status: Status,
    pub reason: Option<Reason>,
    pub disposition: Option<Disposition>,
    pub missed_count: u64,
    /// What really served it.
    #[serde(flatten)]
    pub served_by: ModelFields,
    pub usage: Usage,
    /// What a person types to open its conversation in the coding agent that carried it out.
    pub open_command: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub input_tokens: u64,
    /// The part of the input that came from a provider's cache.
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// Null once any call had no price.
    pub cost_usd: Option<Usd>,
    /// The part of the cost that was charged for calls whose provider gave no count.
    #[serde(default)]
    pub presumed_usd: Usd,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            input_tokens: 0,
            cached_tokens: 0,
            output_tokens: 0,
            cost_usd: Some(Usd::ZERO),
            presumed_usd: Usd::ZERO,
        }
    }
}

/// How a run ends.
#[derive(Clone, Debug, PartialEq)]
pub struct RunOutcome {
    pub status: EndStatus,
    pub reason: Option<Reason>,
    pub output: Option<String>,
    /// What went wrong and what to do about it.
    pub error: Option<String>,
    /// Whether a service's outage ended it, which says nothing against its plan.
    pub is_outage: bool,
}

impl RunOutcome {
    /// A success. With nothing to say, it is a silent one.
    pub fn succeeded(output: String) -> Self {
        let reason = output.trim().is_empty().then_some(Reason::NothingNew);
        Self { reason, output: Some(output), ..Self::plain(EndStatus::Succeeded) }
    }

    pub fn failed(reason: Reason, error: impl Into<String>) -> Self {
        Self::explained(EndStatus::Failed, reason, error)
    }

    pub fn explained(status: EndStatus, reason: Reason, error: impl Into<String>) -> Self {
        Self { reason: Some(reason), error: Some(error.into()), ..Self::plain(status) }
    }

    pub fn of_an_outage(reason: Reason, error: impl Into<String>) -> Self {
        Self { is_outage: true, ..Self::failed(reason, error) }
    }

    pub fn skipped(reason: Reason) -> Self {
        Self { reason: Some(reason), ..Self::plain(EndStatus::Skipped) }
    }

    pub fn plain(status: EndStatus) -> Self {
        Self { status, reason: None, output: None, error: None, is_outage: false }
    }

    pub fn with_output(self, output: String) -> Self {
        Self { output: Some(output).filter(|output| !output.is_empty()), ..self }
    }
}

/// What a waiting run waits for, and until when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Wait {
    #[serde(flatten)]
    pub cause: WaitCause,
    #[schemars(with = "TimestampSchema")]
    pub until: Timestamp,
}

impl Wait {
    /// A wait is shown to people and sent to channels. Calls are made from the reply, not from it.
    pub fn mask(&mut self, secrets: &Secrets) {
        let calls = match &mut self.cause {
            WaitCause::Approval { calls, .. } => calls.as_mut_slice(),
            WaitCause::InDoubt { call, .. } => std::slice::from_mut(call),
            _ => return,
        };
        calls.iter_mut().for_each(|call| secrets.mask_json(&mut call.arguments));
    }

    /// Names what a person was shown, so that their decision holds for nothing else.
    pub fn digest(&self) -> String {
        match &self.cause {
            WaitCause::Approval { digest, .. } => digest.clone(),
            _ => crate::base::digest::of_json(serde_json::json!(self)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum WaitCause {
    /// A person must approve these exact calls, which `digest` names.
    Approval {
        calls: Vec<ToolCall>,
        digest: String,
    },
    /// A tool's server has a question, whose answer must fit `schema`.
    Question {
        key: String,
        tool: String,
        message: String,
        schema: Value,
    },
    /// An unsafe call was sent and no result came.
    InDoubt {
        call: ToolCall,
        error: String,
    },
    Quota {
        provider: String,
    },
    /// The run goes on as soon as one of these services can be called.
    Outage {
        services: Vec<Service>,
        /// Whether the service has only asked for a short pause.
        is_brief: bool,
        error: String,
    },
    /// The provider refuses its key or login, which a person must fix.
    Auth {
        provider: String,
        error: String,
    },
    /// A cap has no room yet for a call that could cost this much.
    Budget {
        needs_usd: Usd,
        error: String,
    },
    /// A person has the conversation open in its coding agent, and resuming it would fork it.
    ConversationOpen {
        provider: String,
    },
    /// A fault that should pass.
    Retry {
        error: String,
    },
}

impl WaitCause {
    /// A run that waits to retry needs nobody, so it is simply back in the queue.
    pub fn status(&self) -> (Status, Reason) {
        match self {
            Self::Approval { .. } | Self::Question { .. } => (Status::Waiting, Reason::Approval),
            Self::InDoubt { .. } => (Status::Waiting, Reason::InDoubt),
            Self::Quota { .. } => (Status::Waiting, Reason::Quota),
            Self::Outage { .. } => (Status::Waiting, Reason::Outage),
            Self::Auth { .. } => (Status::Waiting, Reason::Auth),
            Self::Budget { .. } => (Status::Waiting, Reason::Budget),
            Self::ConversationOpen { .. } => (Status::Waiting, Reason::ConversationOpen),
            Self::Retry { .. } => (Status::Queued, Reason::Retry),
        }
    }
}

string_enum! {
    pub enum DeliveryStatus {
        Pending = "pending",
        Sent = "sent",
        Failed = "failed",
    }
}

/// One message about a run to one channel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    pub channel: String,
    #[serde(rename = "type")]
    pub kind: NoticeKind,
    pub status: DeliveryStatus,
    pub url: Option<String>,
    /// Why the last attempt failed.
    pub error: Option<String>,
}

/// A run as lists show it: without anything that it said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunSummary {
    #[serde(flatten)]
    pub run: Run,
    pub deliveries: Vec<Delivery>,
}

/// A run, whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunDetail {
    #[serde(flatten)]
    pub run: Run,
    pub output: Option<String>,
    pub error: Option<String>,
    #[serde(serialize_with = "crate::run::decision::with_digest")]
    pub waiting_for: Option<Wait>,
    pub deliveries: Vec<Delivery>,
}

string_enum! {
    pub enum NoticeKind {
        RunFinished = "run.finished",
        RunWaiting = "run.waiting",
        RunMessage = "run.message",
        PlanRecovered = "plan.recovered",
        PlanSuspended = "plan.suspended",
        PlanAheadOfClock = "plan.stranded",
        FileBroken = "plan.file_broken",
        EventsSkipped = "plan.events_skipped",
        ServiceOutage = "service.outage",
        BudgetWarning = "budget.warning",
        DeliveryFailed = "delivery.failed",
        ChannelTest = "channel.test",
    }
}

impl NoticeKind {
    /// Whether a notice is rota's own word that something is amiss. `status` is its run's.
    pub fn is_alert(self, status: Option<Status>) -> bool {
        match self {
            Self::RunFinished => status != Some(Status::Succeeded),
            Self::RunMessage | Self::ChannelTest | Self::PlanRecovered => false,
            _ => true,
        }
    }
}
