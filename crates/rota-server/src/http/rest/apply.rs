//! `rota apply`, with the plans in the body. No file is ever read.

use rota_api::ops::{ApplyPlans, DiffPlans};
use rota_core::fields::{Fields, says_nothing, unquoted};
use rota_core::file::PlanFile;
use serde_json::{Value, json};

use super::arguments::{Arguments, plan_schemas};
use crate::http::route::Route;
use crate::http::route::Verb::Post;

/// They are saved in one transaction, during which nothing else is written.
const MAX_PLANS: usize = 200;

const EXAMPLE: &str = r#"{"plans": [
    {"name": "Water", "run_as": "notify", "when": "daily at 08:00", "instructions": "The ferns."}
]}"#;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Post, "/v1/apply", "apply_plans", |it| ApplyPlans { files: plans(it) })
            .about("Create or replace several plans, found by `plan_id` or name: all, or none")
            .example(EXAMPLE),
        Route::new(Post, "/v1/diff", "diff_plans", |it| DiffPlans { files: plans(it) })
            .about("Show what `/v1/apply` would change")
            .example(EXAMPLE),
    ]
}

fn plans(given: &mut Arguments) -> Vec<PlanFile> {
    given.note("plans", "Whole definitions: a field that is left out is reset", || {
        let plan = json!({
            "type": "object",
            "additionalProperties": false,
            "required": ["name", "instructions"],
            "properties": plan_schemas(),
        });
        json!({"type": "array", "minItems": 1, "maxItems": MAX_PLANS, "items": plan})
    });
    let plans = given.required("plans", |it, name| it.fields.value(name).map(unquoted));
    match plans {
        None => Vec::new(),
        Some(Value::Array(plans)) if (1..=MAX_PLANS).contains(&plans.len()) => {
            let read = |(index, given_plan)| plan(&mut given.fields, index, given_plan);
            plans.into_iter().enumerate().filter_map(read).collect()
        }
        Some(_) => {
            given.fields.refuse("plans", format!("must be a list of 1 to {MAX_PLANS} plans"));
            Vec::new()
        }
    }
}

fn plan(fields: &mut Fields, index: usize, plan: Value) -> Option<PlanFile> {
    let path = format!("plans[{index}]");
    let Value::Object(plan) = plan else {
        fields.refuse(&path, "must be an object");
        return None;
    };
    if plan.get("name").is_none_or(says_nothing) {
        fields.refuse(&format!("{path}.name"), "is required");
    }
    let (plan_id, fields) = fields.within(&path, plan, |plan| (plan.word("plan_id"), plan.rest()));
    Some(PlanFile { path, stem: String::new(), plan_id, fields, lines: <_>::default() })
}
