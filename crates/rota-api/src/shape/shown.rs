//! The core's types that replies show.
//!
//! Only the fields' names stand here. The compiler supplies their types, and refuses a list that
//! lacks a field or a variant.

use rota_core::audit::AuditEntry;
use rota_core::conversation::ToolCall;
use rota_core::drain::Drain;
use rota_core::error::{Code, Error, FieldError};
use rota_core::file::Source;
use rota_core::gate::Service;
use rota_core::journal::MissingServer;
use rota_core::node::{Node, NodeState};
use rota_core::notice::{InboxItem, NoticeKind, StuckChannel};
use rota_core::plan::{
    ContextMode, DeliverOn, Memory, Missed, ModelFields, Overlap, Permission, PlanState, Policy,
    RunAs, Suspension, TargetKind,
};
use rota_core::run::{
    Delivery, DeliveryStatus, Disposition, Reason, Run, RunDetail, RunSummary, Status, TriggerKind,
    Usage, Wait, WaitCause,
};
use rota_core::thread::ThreadView;
use rota_core::token::{Scope, Token};
use rota_core::tool_set::ToolClass;
use rota_schedule::{Every, Outcome, Rule};
use serde_json::{Value, json};

use super::{Components, Field, Shape};
use crate::ops::ApplyAction;

/// The field that `_get` would return.
fn field<S, T: Shape>(name: &'static str, _get: impl Fn(&S) -> Option<&T>) -> Field {
    Field::of::<T>(name, "")
}

macro_rules! worded {
    ($($name:ident),+) => {$(
        impl Shape for $name {
            fn schema(components: &mut Components) -> Value {
                components.name(stringify!($name), json!({"type": "string", "enum": Self::ALL}))
            }
        }
    )+};
}

macro_rules! structs {
    ($($name:ident { $($field:ident $(.$how:ident($($new:literal)?))?),+ })+) => {$(
        impl Shape for $name {
            fn schema(components: &mut Components) -> Value {
                let _is_whole = |Self { $($field: _),+ }: Self| ();
                let object = components.object("", &[$(
                    field(stringify!($field), |it: &Self| Some(&it.$field))$(.$how($($new)?))?
                ),+]);
                components.name(stringify!($name), object)
            }
        }
    )+};
}

/// Enums whose variant is named by `kind`.
macro_rules! kinds {
    ($($name:ident {
        $($kind:literal => $variant:ident { $($field:ident $(.$how:ident())?),* })+
    })+) => {$(
        impl Shape for $name {
            fn schema(components: &mut Components) -> Value {
                let _is_whole = |it: Self| match it {
                    $(Self::$variant { $($field: _),* } => (),)+
                };
                let kinds = [$({
                    let mut object = components.object("", &[Field::of::<String>("kind", ""), $(
                        field(stringify!($field), |it: &Self| match it {
                            Self::$variant { $field, .. } => Some($field),
                            _ => None,
                        })$(.$how())?
                    ),*]);
                    object["properties"]["kind"]["const"] = $kind.into();
                    object
                }),+];
                components.name(stringify!($name), json!({"oneOf": kinds}))
            }
        }
    )+};
}

worded! {
    ApplyAction, Code, ContextMode, DeliverOn, DeliveryStatus, Disposition, Missed, NodeState,
    NoticeKind, Overlap, Permission, PlanState, Reason, RunAs, Scope, Status, Suspension,
    TargetKind, ToolClass, TriggerKind
}

structs! {
    AuditEntry { id, at, actor, action, plan_id, run_id, detail }
    Delivery { channel, kind.rename("type"), status, url, error }
    Drain { node, since, until }
    FieldError { field, message }
    InboxItem { id, kind.rename("type"), at, plan_id, plan_name, run_id, status, text, plain, read }
    Memory { notes, precheck_state, last_output, approved_tools, used_servers }
    MissingServer { server, error }
    ModelFields { provider, model, effort, service_tier }
    Node { name, state, version, last_seen_at, running, max_concurrent_runs, held, delivers }
    Policy {
        overlap, missed, max_late, max_runs, jitter, active_hours, max_runs_per_day, timeout,
        retries, fallbacks, suspend_after_failures, max_rounds, max_tool_calls, max_result_bytes,
        run_usd, day_usd, approval_timeout, precheck, verify, network, worktree, deliver_on
    }
    Run {
        run_id, plan_id, plan_name, plan_revision, thread_id, trigger, rehearsal, due_at,
        started_at, finished_at, status, reason, disposition, missed_count, served_by.flatten(),
        usage, open_command
    }
    RunDetail { run.flatten(), output, error, waiting_for, deliveries }
    RunSummary { run.flatten(), deliveries }
    Service { name, model }
    Source { file, plugin, node, error }
    StuckChannel { channel, messages, error }
    ThreadView {
        thread_id, name, plan_id, project, chat_id, model.flatten(), permission, archived,
        active_run_id, turns, updated_at
    }
    Token { token_id, name, scopes, max_permission, created_at, made_by }
    ToolCall { id, tool, arguments }
    Usage { input_tokens, cached_tokens, output_tokens, cost_usd, presumed_usd }
    Wait { cause.flatten(), until }
}

kinds! {
    Rule {
        "once" => Once { at }
        "daily" => Daily { at, end_at }
        "weekly" => Weekly { at, weekdays, end_at }
        "interval" => Interval { every.flatten(), anchor, end_at }
        "cron" => Cron { expr, end_at }
        "rrule" => Rrule { expr, end_at }
        "webhook" => Webhook {}
        "after" => After { plan_id, on }
    }
    WaitCause {
        "approval" => Approval { calls, digest }
        "question" => Question { key, tool, message, schema }
        "in_doubt" => InDoubt { call, error }
        "quota" => Quota { provider }
        "outage" => Outage { services, is_brief, error }
        "auth" => Auth { provider, error }
        "budget" => Budget { needs_usd, error }
        "conversation_open" => ConversationOpen { provider }
        "retry" => Retry { error }
    }
}

impl Shape for Every {
    fn schema(components: &mut Components) -> Value {
        let _is_whole = |(Self::Minutes(period) | Self::Seconds(period)): Self| period;
        let units = ["every_minutes", "every_seconds"];
        json!({"oneOf": units.map(|unit| components.object("", &[Field::of::<u64>(unit, "")]))})
    }
}

/// The status of a run that has ended.
impl Shape for Outcome {
    fn schema(_: &mut Components) -> Value {
        let ends: Vec<_> = Status::ALL.iter().filter(|status| status.is_finished()).collect();
        json!({"type": "string", "enum": ends})
    }
}

impl Shape for Error {
    fn schema(components: &mut Components) -> Value {
        let _is_whole = |Self { code: _, message: _, fields: _, current_revision: _ }: Self| ();
        let always = [
            field("code", |it: &Self| Some(&it.code)),
            field("message", |it: &Self| Some(&it.message)),
            field("fields", |it: &Self| Some(&it.fields)),
        ];
        let mut object = components.object("", &always);
        object["properties"]["current_revision"] =
            json!({"type": "integer", "description": "Only with `revision_conflict`."});
        components.name("Error", object)
    }
}
