//! A plan's fields as they were sent: read, but not yet judged.

use std::str::FromStr;

use rota_schedule::{ActiveHours, Period};
use serde_json::{Value, json};

use super::timing::Timing;
use crate::error::FieldError;
use crate::fields::{Fields, Object};
use crate::money::Usd;
use crate::plan::{
    ContextMode, DeliverOn, Missed, ModelFields, Overlap, Permission, RunAs, TargetKind,
};
use crate::rights::{Actor, CallingThread};

pub const MAX_INSTRUCTIONS_BYTES: usize = 48 << 10;
const MAX_NAME_CHARS: usize = 200;

#[derive(Clone, Debug)]
pub struct PlanPatch {
    pub(super) name: Option<String>,
    pub(super) run_as: Option<RunAs>,
    pub(super) instructions: Option<String>,
    pub(super) timing: Timing,
    pub(super) enabled: Option<bool>,
    pub(super) project: Option<String>,
    pub(super) model: ModelFields,
    pub(super) target_kind: Option<TargetKind>,
    pub(super) target_binding_id: Option<String>,
    pub(super) tools: Option<Vec<String>>,
    pub(super) permission: Option<Permission>,
    pub(super) deliver: Option<Vec<String>>,
    pub(super) chat_id: Option<String>,
    pub(super) session: Session,
    /// The keys that were given, each with a value that a policy can hold.
    pub(super) policy: Object,
    /// The keys of `policy` that were given as zero, which they cannot hold.
    pub(super) zeros: Vec<&'static str>,
    pub(super) clear: Vec<String>,
    pub(super) faults: Vec<FieldError>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Session {
    pub model: ModelFields,
    /// `turn_settings` was null.
    pub unpin: bool,
    pub progress_card_enabled: Option<bool>,
    pub reaction_pulse_enabled: Option<bool>,
    pub completion_mention_enabled: Option<bool>,
    pub message_context_mode: Option<ContextMode>,
}

impl PlanPatch {
    /// Faults are kept for [`super::define`], which reports them with its own.
    pub fn read(object: Object) -> Self {
        let mut fields = Fields::new(object);
        let mut zeros = Vec::new();
        let mut draft = Self {
            name: read_name(&mut fields),
            run_as: fields.parsed("run_as"),
            instructions: fields.text("instructions", MAX_INSTRUCTIONS_BYTES),
            timing: Timing::read(&mut fields),
            enabled: fields.flag("enabled"),
            project: fields.setting("project"),
            model: ModelFields {
                provider: fields.setting("provider"),
                model: fields.setting("model"),
                effort: fields.setting("effort"),
                service_tier: fields.setting("service_tier"),
            },
            target_kind: fields.parsed("target_kind"),
            target_binding_id: fields.setting("target_binding_id"),
            tools: fields.list("tools"),
            permission: fields.parsed("permission"),
            deliver: fields.list("deliver"),
            chat_id: fields.setting("chat_id"),
            session: fields.object("session_settings", read_session).unwrap_or_default(),
            policy: fields
                .object("policy", |policy| {
                    zeros = super::zero::keys_in(policy);
                    read_policy(policy)
                })
                .unwrap_or_default(),
            zeros,
            clear: fields.list("clear").unwrap_or_default(),
            faults: Vec::new(),
        };
        let (plain, turn) = (&mut draft.model, std::mem::take(&mut draft.session.model));
        for (name, plain, turn) in [
            ("model", &mut plain.model, turn.model),
            ("effort", &mut plain.effort, turn.effort),
            ("service_tier", &mut plain.service_tier, turn.service_tier),
        ] {
            if plain.is_some() && turn.is_some() && *plain != turn {
                fields.refuse(name, "differs from session_settings.turn_settings; give only one");
            }
            *plain = plain.take().or(turn);
        }
        draft.faults = fields.faults();
        draft
    }

    /// The thread that a new plan asks to continue, as it was named. `Some(None)` is the caller's.
    pub fn binding(&self) -> Option<Option<&str>> {
        let id = self.target_binding_id.as_deref();
        match self.target_kind {
            Some(TargetKind::Binding) => Some(id),
            None if id.is_some() => Some(id),
            _ => None,
        }
    }

    /// Whether judging it may need to know a provider's models.
    pub fn may_choose_model(&self, is_new: bool) -> bool {
        let names_one =
            self.model != ModelFields::default() || self.policy.contains_key("fallbacks");
        match self.run_as {
            Some(RunAs::Agent) => true,
            Some(RunAs::Script | RunAs::Notify) => false,
            None => is_new || names_one,
        }
    }

    /// The thread of the user's own conversation with a coding agent, if a new plan asks to continue it.
    pub fn binds_conversation<'a>(&self, actor: &'a Actor) -> Option<&'a CallingThread> {
        let own = actor.thread.as_ref().filter(|own| own.conversation.is_some())?;
        self.binding()?.is_none_or(|id| id == own.id.as_str()).then_some(own)
    }

    pub fn model_fields(&self) -> &ModelFields {
        &self.model
    }

    pub fn names_a_path(&self) -> bool {
        self.project.as_deref().is_some_and(crate::settings::is_a_path)
    }

    /// Whether it asks for the plan to run again after a pause or a suspension.
    pub fn resumes(&self) -> bool {
        self.enabled == Some(true)
    }

    pub(super) fn clears(&self, field: &str) -> bool {
        self.clear.iter().any(|name| name == field)
    }
}

fn read_name(fields: &mut Fields) -> Option<String> {
    let name = fields.text("name", MAX_INSTRUCTIONS_BYTES)?.trim().to_owned();
    if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
        fields.refuse("name", format!("must be one line of at most {MAX_NAME_CHARS} characters"));
    }
    Some(name)
}

fn read_session(fields: &mut Fields) -> Session {
    let read_turn = |turn: &mut Fields| ModelFields {
        provider: None,
        model: turn.setting("model_id"),
        effort: turn.setting("effort_id"),
        service_tier: turn.setting("service_tier_id"),
    };
    Session {
        unpin: fields.is_null("turn_settings"),
        model: fields.object("turn_settings", read_turn).unwrap_or_default(),
        progress_card_enabled: fields.flag("progress_card_enabled"),
        reaction_pulse_enabled: fields.flag("reaction_pulse_enabled"),
        completion_mention_enabled: fields.flag("completion_mention_enabled"),
        message_context_mode: fields.parsed("message_context_mode"),
    }
}

fn read_policy(fields: &mut Fields) -> Object {
    const MILLION: u32 = 1_000_000;
    let given = json!({
        "overlap": fields.parsed::<Overlap>("overlap"),
        "missed": fields.parsed::<Missed>("missed"),
        "max_late": read_period(fields, "max_late"),
        "max_runs": fields.positive("max_runs", 1000 * MILLION),
        "jitter": read_period(fields, "jitter"),
        "active_hours": fields.parsed::<ActiveHours>("active_hours"),
        "max_runs_per_day": fields.positive("max_runs_per_day", MILLION),
        "timeout": read_period(fields, "timeout"),
        "retries": fields.count("retries", 100_u32),
        "fallbacks": fields.list("fallbacks"),
        "suspend_after_failures": fields.positive("suspend_after_failures", MILLION),
        "max_rounds": fields.positive("max_rounds", 10_000_u32),
        "max_tool_calls": fields.count("max_tool_calls", 100_000_u32),
        "max_result_bytes": fields.positive("max_result_bytes", 256_u32 << 20),
        "run_usd": read_dollars(fields, "run_usd"),
        "day_usd": read_dollars(fields, "day_usd"),
        "approval_timeout": read_period(fields, "approval_timeout"),
        "precheck": read_shell(fields, "precheck"),
        "verify": read_shell(fields, "verify"),
        "network": fields.flag("network"),
        "worktree": fields.flag("worktree"),
        "deliver_on": fields.parsed::<DeliverOn>("deliver_on"),
    });
    let Value::Object(mut given) = given else { return Object::new() };
    given.retain(|_, value| !value.is_null());
    given
}

/// No setting takes a length of zero, so that means left out.
fn read_period(fields: &mut Fields, name: &'static str) -> Option<Period> {
    let word = fields.setting(name).filter(|word| word != "0")?;
    let period = Period::from_str(&word).map_err(|refusal| fields.refuse(name, refusal.message));
    period.ok().filter(|period| !period.get().is_zero())
}

fn read_dollars(fields: &mut Fields, name: &'static str) -> Option<Usd> {
    let dollars = Usd::from_dollars(fields.number(name)?);
    if dollars.is_none() {
        fields.refuse(name, "must be US dollars, from 0 to 1000000");
    }
    dollars
}

fn read_shell(fields: &mut Fields, name: &'static str) -> Option<String> {
    fields.text(name, MAX_INSTRUCTIONS_BYTES).filter(|text| text.trim() != "null")
}
