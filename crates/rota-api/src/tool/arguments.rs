//! The arguments of `cron_manage`, whose comments are what a model reads.
//!
//! Hosts mangle schemas. Above about 5,000 bytes Codex strips every description, a combinator at
//! the root loses it every parameter, and a boolean schema (`additionalProperties: false` is one)
//! makes Gemini CLI drop the whole server. So the arguments of all modes are one flat struct, and
//! numbers are signed, which gives them no `minimum`.
#![expect(
    dead_code,
    reason = "`request.rs` reads the arguments, and these types only describe them"
)]

use std::borrow::Cow;

use rota_core::plan::{POLICY_FIELDS, Permission, PlanState, RunAs, TargetKind};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use crate::ops::MAX_PAGE;
use crate::schema::{RULE_KINDS, of_policy_value};

#[derive(JsonSchema)]
pub struct ToolArguments {
    /// New unique text for each change; reuse only to retry it
    request_id: Option<String>,
    /// From create or list
    plan_id: Option<String>,
    /// The plan's current revision
    expected_revision: Option<i64>,
    /// From run_now or runs
    run_id: Option<String>,
    /// Short title. list: part of it
    name: Option<String>,
    /// Self-contained prompt, script or message
    instructions: Option<String>,
    /// agent (default): a model works. notify: sends the text
    run_as: Option<RunAs>,
    /// 'in 20 minutes', 'tomorrow at 9am', 'weekdays at 09:00', 'every 2 hours', an ISO time, cron
    /// line or RRULE
    when: Option<String>,
    /// Instead of when. Send only the kind's fields
    schedule: Option<ScheduleArgument>,
    /// IANA name. Default: the user's
    timezone: Option<String>,
    /// false pauses. list: filter
    enabled: Option<bool>,
    /// Default: yours. list, runs: filter
    project: Option<String>,
    /// From options
    provider: Option<String>,
    /// From options. Omit for the default
    model: Option<String>,
    /// Reasoning effort, if the model has any
    effort: Option<String>,
    /// From options
    service_tier: Option<String>,
    /// new_topic (default): fresh thread each run. own_thread: runs share one. binding: continue a
    /// thread, with its model and project
    target_kind: Option<TargetKind>,
    /// Thread for binding. Default: this one
    target_binding_id: Option<String>,
    /// ask (default): outside changes wait for a person. auto: they do not. full: no sandbox
    permission: Option<Permission>,
    /// Globs over server__tool; ! excludes. Omit for all; [] is none
    tools: Option<Vec<String>>,
    /// Channels from options. Omit for the default; [] is inbox only
    deliver: Option<Vec<String>>,
    /// update merges. More keys in options
    policy: Option<PolicyArgument>,
    /// update: fields to reset to their defaults
    clear: Option<Vec<String>>,
    /// list: filter
    state: Option<PlanState>,
    /// list: only ended plans, or only live ones
    ended: Option<bool>,
    /// list, runs: every project
    all: Option<bool>,
    /// A result's next_cursor
    cursor: Option<String>,
    #[schemars(description = format!("Page size, 1 to {MAX_PAGE}"))]
    limit: Option<i64>,
    /// options: filters threads
    binding_query: Option<String>,
}

#[derive(JsonSchema)]
struct ScheduleArgument {
    #[schemars(extend("enum" = RULE_KINDS))]
    kind: Option<String>,
    /// once: ISO time. daily, weekly: HH:mm
    at: Option<String>,
    /// weekly: Monday is 0, Sunday 6
    weekdays: Option<Vec<i64>>,
    /// interval
    every_minutes: Option<i64>,
    /// cron, rrule
    expr: Option<String>,
    /// Last ISO time, if recurring
    end_at: Option<String>,
    /// after
    plan_id: Option<String>,
    /// after: status
    on: Option<String>,
}

struct PolicyArgument;

impl JsonSchema for PolicyArgument {
    fn schema_name() -> Cow<'static, str> {
        "PolicyArgument".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let listed = POLICY_FIELDS.iter().filter_map(|field| {
            let (summary, mut schema) = (field.tool_summary?, of_policy_value(field.kind));
            if !summary.is_empty() {
                schema["description"] = summary.into();
            }
            Some((field.name, schema))
        });
        json_schema!({"type": "object", "properties": Value::from_iter(listed)})
    }
}
