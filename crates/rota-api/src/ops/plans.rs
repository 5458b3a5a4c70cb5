use jiff::Timestamp;
use rota_core::fields::Object;
use rota_core::file::Source;
use rota_core::id::{PlanId, RunId, ThreadId};
use rota_core::plan::{
    ContextMode, Memory, ModelFields, Permission, PlanState, Policy, RunAs, Suspension, TargetKind,
};
use rota_core::run::RunSummary;
use rota_schedule::Rule;
use serde_json::json;

use super::{Webhook, data};
use crate::rest::Verb::{Delete, Get, Patch, Post};
use crate::rest::{Arguments, Route, Success};
use crate::{Access, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] = &[
    declare::<CreatePlan>(),
    declare::<UpdatePlan>(),
    declare::<DeletePlan>(),
    declare::<ViewPlan>(),
    declare::<ListPlans>(),
    declare::<Preview>(),
    declare::<Rearm>(),
    declare::<ViewMemory>(),
    declare::<ResetMemory>(),
];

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

impl Operation for CreatePlan {
    type Reply = PlanReply;
    const INFO: Info = Info::write("CreatePlan", Access::WRITE).receipt_name("create");
    const ROUTES: &[Route<Self>] = &[Route::new(Post, "/v1/plans", "create_plan", create_plan)
        .about("Create a plan. It needs `instructions`, and `when` or `schedule`")
        .status(Success::Created)
        .example(EXAMPLE)];

    fn request_id(&self) -> Option<&str> {
        self.request_id.as_deref()
    }
}

impl Operation for UpdatePlan {
    type Reply = PlanReply;
    const INFO: Info = Info::write("UpdatePlan", Access::WRITE).receipt_name("update");
    const ROUTES: &[Route<Self>] =
        &[Route::new(Patch, "/v1/plans/{id}", "update_plan", update_plan)
            .about("Change the fields that are sent. `enabled` pauses and resumes")
            .example(r#"{"enabled": false}"#)];

    fn request_id(&self) -> Option<&str> {
        self.request_id.as_deref()
    }
}

impl Operation for DeletePlan {
    type Reply = DeleteReply;
    const INFO: Info = Info::write("DeletePlan", Access::WRITE).receipt_name("delete");
    const ROUTES: &[Route<Self>] =
        &[Route::new(Delete, "/v1/plans/{id}", "delete_plan", |given| Self {
            plan: given.id(),
            request_id: given.request_id(),
            expected_revision: given.expected_revision(),
        })
        .about("Delete a plan")];

    fn request_id(&self) -> Option<&str> {
        self.request_id.as_deref()
    }
}

impl Operation for ViewPlan {
    type Reply = PlanReply;
    const INFO: Info = Info::read("ViewPlan", Access::READ);
    const ROUTES: &[Route<Self>] =
        &[Route::new(Get, "/v1/plans/{id}", "view_plan", |given| Self { plan: given.id() })
            .about("Show a plan, and its next times")];
}

impl Operation for ListPlans {
    type Reply = PlansReply;
    const INFO: Info = Info::read("ListPlans", Access::READ);
    const ROUTES: &[Route<Self>] = &[Route::new(Get, "/v1/plans", "list_plans", list_plans)
        .about("List plans, the next to run first")];
}

impl Operation for Preview {
    type Reply = PreviewReply;
    const INFO: Info = Info::read("Preview", Access::READ);
    const ROUTES: &[Route<Self>] = &[Route::new(Post, "/v1/preview", "preview", preview)
        .about("Show the next times of a schedule, and save nothing")
        .example(r#"{"when": "weekdays at 09:00", "timezone": "Europe/Berlin"}"#)];
}

impl Operation for Rearm {
    type Reply = RearmReply;
    const INFO: Info = Info::write("Rearm", Access::WRITE_NO_MODEL);
    const ROUTES: &[Route<Self>] = &[Route::new(Post, "/v1/rearm", "rearm", |given| Self {
        plan: given.word("plan_id", "By default, all that are within the token's reach"),
    })
    .about("Start plans from now that were stranded when the clock went back")];
}

impl Operation for ViewMemory {
    type Reply = MemoryReply;
    const INFO: Info = Info::read("ViewMemory", Access::READ);
    const ROUTES: &[Route<Self>] =
        &[Route::new(Get, "/v1/plans/{id}/memory", "view_memory", |given| Self {
            plan: given.id(),
        })
        .about("Show what a plan keeps from run to run")];
}

impl Operation for ResetMemory {
    type Reply = MemoryReply;
    const INFO: Info = Info::write("ResetMemory", Access::WRITE);
    const ROUTES: &[Route<Self>] =
        &[Route::new(Delete, "/v1/plans/{id}/memory", "reset_memory", |given| Self {
            plan: given.id(),
        })
        .about("Forget what a plan keeps from run to run")];
}

const EXAMPLE: &str =
    r#"{"name": "Stand up", "run_as": "notify", "when": "every 2 hours", "instructions": "Now."}"#;

fn create_plan(given: &mut Arguments) -> CreatePlan {
    CreatePlan {
        request_id: given.request_id(),
        fields: given.plan_fields(&["request_id"], |name| name != "plan_id"),
    }
}

fn update_plan(given: &mut Arguments) -> UpdatePlan {
    let names = || json!({"type": "array", "items": {"type": "string"}});
    given.note("clear", "The fields or policy keys to reset", names);
    UpdatePlan {
        plan: given.id(),
        request_id: given.request_id(),
        expected_revision: given.expected_revision(),
        fields: given.plan_fields(&["request_id", "expected_revision"], |name| name != "plan_id"),
    }
}

fn list_plans(given: &mut Arguments) -> ListPlans {
    given.flag("all", "Has no effect: a token works in no project of its own");
    let project = given.word("project", "By default, every project");
    ListPlans {
        all: project.is_none(),
        project,
        name: given.word("name", "Part of the name, in any letter case"),
        state: given.one_of("state", "Only plans in this state", PlanState::ALL),
        enabled: given.flag("enabled", "false: only paused plans; true: only the others"),
        ended: given.flag("ended", "true: only ended plans; false: only the others"),
        target_kind: given.one_of("target_kind", "Only plans of this kind", TargetKind::ALL),
        target_binding_id: given.word("target_binding_id", "Only plans that continue this thread"),
        cursor: given.cursor(),
        limit: given.limit(),
    }
}

fn preview(given: &mut Arguments) -> Preview {
    let is_timing = |name: &str| ["when", "schedule", "timezone"].contains(&name);
    Preview {
        after: given.word("after", "A time that stands for now"),
        count: given.positive("count", "How many times; 5 by default", 1000),
        fields: given.plan_fields(&["after", "count"], is_timing),
    }
}
