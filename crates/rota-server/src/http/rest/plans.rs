use axum::http::StatusCode;
use rota_api::ops::{
    CreatePlan, DeletePlan, ListPlans, Preview, Rearm, ResetMemory, RotateHook, UpdatePlan,
    ViewMemory, ViewPlan,
};
use rota_core::plan::{PlanState, TargetKind};
use serde_json::json;

use super::arguments::Arguments;
use crate::http::route::Route;
use crate::http::route::Verb::{Delete, Get, Patch, Post};

const EXAMPLE: &str =
    r#"{"name": "Stand up", "run_as": "notify", "when": "every 2 hours", "instructions": "Now."}"#;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Post, "/v1/plans", "create_plan", create)
            .about("Create a plan. It needs `instructions`, and `when` or `schedule`")
            .status(StatusCode::CREATED)
            .example(EXAMPLE),
        Route::new(Get, "/v1/plans", "list_plans", list).about("List plans, the next to run first"),
        Route::new(Get, "/v1/plans/{id}", "view_plan", |it| ViewPlan { plan: it.id() })
            .about("Show a plan, and its next times"),
        Route::new(Patch, "/v1/plans/{id}", "update_plan", update)
            .about("Change the fields that are sent. `enabled` pauses and resumes")
            .example(r#"{"enabled": false}"#),
        Route::new(Delete, "/v1/plans/{id}", "delete_plan", delete).about("Delete a plan"),
        Route::new(Get, "/v1/plans/{id}/memory", "view_memory", |it| ViewMemory { plan: it.id() })
            .about("Show what a plan keeps from run to run"),
        Route::new(Delete, "/v1/plans/{id}/memory", "reset_memory", |it| ResetMemory {
            plan: it.id(),
        })
        .about("Forget what a plan keeps from run to run"),
        Route::new(Post, "/v1/plans/{id}/rotate", "rotate_hook", |it| RotateHook { plan: it.id() })
            .about("Give a webhook plan a new secret. The old one stops working at once"),
        Route::new(Post, "/v1/rearm", "rearm", |it| Rearm {
            plan: it.word("plan_id", "By default, all that are within the token's reach"),
        })
        .about("Start plans from now that were stranded when the clock went back"),
        Route::new(Post, "/v1/preview", "preview", preview)
            .about("Show the next times of a schedule, and save nothing")
            .example(r#"{"when": "weekdays at 09:00", "timezone": "Europe/Berlin"}"#),
    ]
}

fn list(given: &mut Arguments) -> ListPlans {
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

fn create(given: &mut Arguments) -> CreatePlan {
    CreatePlan {
        request_id: given.request_id(),
        fields: given.plan_fields(&["request_id"], |name| name != "plan_id"),
    }
}

fn update(given: &mut Arguments) -> UpdatePlan {
    let names = || json!({"type": "array", "items": {"type": "string"}});
    given.note("clear", "The fields or policy keys to reset", names);
    UpdatePlan {
        plan: given.id(),
        request_id: given.request_id(),
        expected_revision: given.expected_revision(),
        fields: given.plan_fields(&["request_id", "expected_revision"], |name| name != "plan_id"),
    }
}

fn delete(given: &mut Arguments) -> DeletePlan {
    DeletePlan {
        plan: given.id(),
        request_id: given.request_id(),
        expected_revision: given.expected_revision(),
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
