use jiff::Timestamp;
use rota_core::fields::Object;
use rota_core::file::Source;
use rota_core::id::{PlanId, RunId, ThreadId};
use rota_core::plan::{
    ContextMode, Memory, ModelFields, Permission, PlanState, Policy, RunAs, Suspension, TargetKind,
};
use rota_core::run::RunSummary;
use rota_schedule::Rule;

use super::{Webhook, data};

data! {
    #[derive(Default)]
    pub struct CreatePlan {
        request_id: Option<String>,
        /// The plan's fields, exactly as they were sent. The engine reads and judges them.
        fields: Object,
    }

    #[derive(Default)]
    pub struct UpdatePlan {
        plan: String,
        request_id: Option<String>,
        expected_revision: Option<u64>,
        /// As in [`CreatePlan`], and `clear`. `enabled: true` also ends a suspension for failures.
        fields: Object,
    }

    #[derive(Default)]
    pub struct DeletePlan {
        plan: String,
        request_id: Option<String>,
        expected_revision: Option<u64>,
    }

    pub struct ViewPlan {
        plan: String,
    }

    #[derive(Default)]
    pub struct ListPlans {
        /// Every project, rather than the caller's project and conversation.
        all: bool,
        project: Option<String>,
        /// Part of the name, in any letter case.
        name: Option<String>,
        state: Option<PlanState>,
        enabled: Option<bool>,
        ended: Option<bool>,
        target_kind: Option<TargetKind>,
        target_binding_id: Option<String>,
        cursor: Option<String>,
        limit: Option<u32>,
    }

    /// The next slots of a rule that is not saved.
    #[derive(Default)]
    pub struct Preview {
        /// `schedule` or `when`, and `timezone`.
        fields: Object,
        /// A time that stands for now.
        after: Option<String>,
        /// From 1 to 1000; 5 by default.
        count: Option<u32>,
    }

    /// Starts stranded plans again from now: one, or all.
    pub struct Rearm {
        plan: Option<String>,
    }

    pub struct ViewMemory {
        plan: String,
    }

    pub struct ResetMemory {
        plan: String,
    }

    pub struct PlanReply {
        replayed: bool,
        warnings: Vec<String>,
        plan: PlanView,
        /// The next three times at which it would run.
        preview: Vec<Slot>,
        /// The fields that an update changed.
        changed: Vec<String>,
        /// Runs that have started, and go on until they end or are cancelled.
        running_run_ids: Vec<RunId>,
    }

    pub struct DeleteReply {
        replayed: bool,
        warnings: Vec<String>,
        deleted: bool,
        plan_id: PlanId,
        name: String,
        running_run_ids: Vec<RunId>,
    }

    pub struct PlansReply {
        plans: Vec<PlanSummary>,
        /// One for each plan of this page that is left out because its record cannot be read.
        warnings: Vec<String>,
        next_cursor: Option<String>,
    }

    pub struct PreviewReply {
        schedule: Rule,
        timezone: String,
        schedule_text: String,
        preview: Vec<Slot>,
    }

    pub struct RearmReply {
        plans: Vec<PlanSummary>,
    }

    pub struct MemoryReply {
        plan_id: PlanId,
        memory: Memory,
    }

    pub struct Slot {
        utc: Timestamp,
        local: String,
    }

    pub struct PlanSummary {
        plan_id: PlanId,
        revision: u64,
        name: String,
        run_as: RunAs,
        project: String,
        timezone: String,
        schedule_text: String,
        next_due_at: Option<Timestamp>,
        state: PlanState,
        enabled: bool,
        ended: bool,
        suspended_reason: Option<Suspension>,
        /// The clock went back after this plan was armed: see `rota rearm`.
        stranded: bool,
        /// As it will take effect, whether pinned or not.
        #[serde(flatten)]
        model: ModelFields,
        permission: Permission,
        target_kind: TargetKind,
        target_binding_id: Option<ThreadId>,
        can_run_now: bool,
        /// The file that declares it, if one does.
        source: Option<Source>,
        latest_run: Option<RunSummary>,
    }

    pub struct PlanView {
        #[serde(flatten)]
        summary: PlanSummary,
        instructions: String,
        schedule: Rule,
        webhook: Option<Webhook>,
        tools: Vec<String>,
        deliver: Vec<String>,
        chat_id: Option<String>,
        session_settings: SessionSettings,
        policy: Policy,
        /// The plan whose run made this one.
        parent_plan_id: Option<PlanId>,
        created_at: Timestamp,
        updated_at: Timestamp,
    }

    pub struct SessionSettings {
        /// Null while the plan follows its thread's model or the default.
        turn_settings: Option<TurnSettings>,
        progress_card_enabled: bool,
        reaction_pulse_enabled: bool,
        completion_mention_enabled: bool,
        message_context_mode: ContextMode,
    }

    pub struct TurnSettings {
        model_id: String,
        effort_id: Option<String>,
        service_tier_id: Option<String>,
    }
}
