//! The schema of a plan's fields, for plan files and the REST routes.
#![expect(dead_code, reason = "`PlanPatch` reads these fields, and these types only describe them")]

use std::borrow::Cow;

use rota_core::base::Object;
use rota_core::plan::{ContextMode, POLICY_FIELDS, Permission, RunAs, TargetKind, ValueKind};
use rota_schedule::Outcome;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{of_input, of_policy_value};

pub(crate) const RULE_KINDS: [&str; 8] =
    ["once", "daily", "weekly", "interval", "cron", "rrule", "webhook", "after"];

/// Past this a JSON number is no longer exact.
const EXACT: u64 = 1 << 53;

/// The schema of a plan file. A test writes it to `schemas/plan.json`.
pub fn plan_file() -> Value {
    let plan = json!({"$ref": "#/definitions/plan"});
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A rota plan file",
        "if": {"required": ["plans"]},
        "then": {
            "description": "Several plans, for `rota apply`",
            "type": "object",
            "additionalProperties": false,
            "properties": {"plans": {"type": "array", "items": plan}},
        },
        "else": plan,
        "definitions": {"plan": of_input::<PlanInput>()},
    })
}

/// The schema of each field that a request can give, and of `plan_id`.
pub(crate) fn plan_fields() -> Object {
    let mut fields = of_input::<PlanInput>()["properties"].take();
    fields["name"]["description"] = "One line; it need not be unique".into();
    let fields = fields.as_object().into_iter().flatten();
    fields
        .filter(|(name, _)| *name != "instructions_file")
        .map(|(name, it)| (name.clone(), it.clone()))
        .collect()
}

/// One plan
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[schemars(extend(
    "oneOf" = [{"required": ["instructions"]}, {"required": ["instructions_file"]}],
    "anyOf" = [{"required": ["when"]}, {"required": ["schedule"]}],
))]
struct PlanInput {
    /// One line; by default the file's name
    #[schemars(length(max = 200))]
    name: Option<String>,
    /// For `rota apply`: which plan, where several have the name
    plan_id: Option<String>,
    /// agent: a model works. script: a shell script runs. notify: the text is sent
    run_as: Option<RunAs>,
    /// The prompt, the script or the message; up to 48 KiB
    instructions: Option<String>,
    /// A file that holds the instructions, from this file's folder or from ~
    instructions_file: Option<String>,
    /// A phrase such as "weekdays at 09:00", an ISO time, a cron line or an RRULE
    when: Option<String>,
    /// When it runs, as a table; instead of `when`
    #[schemars(extend("type" = ["object", "string"]))]
    schedule: Option<ScheduleInput>,
    /// An IANA name; by default the configured zone
    timezone: Option<String>,
    /// false pauses it
    enabled: Option<bool>,
    /// A configured project's name, or a folder
    project: Option<String>,
    /// A provider's name
    provider: Option<String>,
    /// A model's name
    model: Option<String>,
    /// The reasoning effort, if the model has any
    effort: Option<String>,
    /// The service tier, if the model has any
    service_tier: Option<String>,
    /// new_topic: a fresh thread each run. own_thread: runs share one. binding: continue a thread
    target_kind: Option<TargetKind>,
    /// The thread to continue
    target_binding_id: Option<String>,
    /// Globs over server__tool; ! excludes
    tools: Option<Vec<String>>,
    /// What a run may do unasked
    permission: Option<Permission>,
    /// Channel names; results always reach the inbox too
    deliver: Option<Vec<String>>,
    /// One of a chat channel's chats
    chat_id: Option<String>,
    /// How a run behaves in a chat
    session_settings: Option<SessionInput>,
    /// Limits, and what happens when things go wrong
    policy: Option<PolicyInput>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct ScheduleInput {
    /// The kind of rule
    #[schemars(extend("enum" = RULE_KINDS))]
    kind: String,
    /// once: an ISO time. daily, weekly: HH:mm
    at: Option<String>,
    /// weekly: names, or numbers with Monday as 0
    #[schemars(extend("items" = {"type": ["string", "integer"]}))]
    weekdays: Option<Vec<String>>,
    /// interval: the period
    #[schemars(range(min = 1, max = EXACT))]
    every_minutes: Option<u64>,
    /// interval: the period
    #[schemars(range(min = 1, max = EXACT))]
    every_seconds: Option<u64>,
    /// interval: epoch seconds; the first slot is one period later
    #[schemars(range(max = EXACT))]
    anchor: Option<u64>,
    /// cron: five fields, or six with seconds first. rrule: RFC 5545 lines
    expr: Option<String>,
    /// The last date or time, inclusive
    end_at: Option<String>,
    /// after: the name or id of the plan to follow
    plan_id: Option<String>,
    /// after: the status that its run must end with
    on: Option<Outcome>,
    /// An IANA name
    timezone: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct SessionInput {
    /// Another spelling of the model fields
    turn_settings: Option<TurnInput>,
    /// Show a run's progress
    progress_card_enabled: Option<bool>,
    /// React to the message while it runs
    reaction_pulse_enabled: Option<bool>,
    /// Mention people at the end
    completion_mention_enabled: Option<bool>,
    /// Which chat messages a run sees
    message_context_mode: Option<ContextMode>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct TurnInput {
    /// A model's name
    model_id: Option<String>,
    /// The reasoning effort, if the model has any
    effort_id: Option<String>,
    /// The service tier, if the model has any
    service_tier_id: Option<String>,
}

struct PolicyInput;

impl JsonSchema for PolicyInput {
    fn schema_name() -> Cow<'static, str> {
        "PolicyInput".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let properties = POLICY_FIELDS.iter().map(|field| {
            let mut schema = of_policy_value(field.kind);
            schema["description"] = field.description().into();
            let limits = match field.kind {
                ValueKind::Whole { min, max } => Some((min, max)),
                ValueKind::Dollars => Some((0, 1_000_000)),
                _ => None,
            };
            if let Some((min, max)) = limits {
                (schema["minimum"], schema["maximum"]) = (min.into(), max.into());
            }
            (field.name, schema)
        });
        json_schema!({
            "type": "object",
            "additionalProperties": false,
            "properties": Value::from_iter(properties),
        })
    }
}
