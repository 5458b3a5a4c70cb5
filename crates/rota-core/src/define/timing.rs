//! `schedule`, `when` and `timezone`.

use jiff::Timestamp;
use rota_schedule::{Refusal, Rule, RuleDraft, Zone, parse_when};
use serde_json::Value;

use crate::error::FieldError;
use crate::fields::{Fields, is_hollow, unquoted};

#[derive(Clone, Debug)]
pub struct Timing {
    rule: Option<Given>,
    /// From beside the schedule and from within it.
    zones: Vec<String>,
    /// One of these fields was refused as it was read, so what is left proves nothing.
    unreadable: bool,
}

#[derive(Clone, Debug)]
enum Given {
    Object(RuleDraft),
    /// The field that held the text, and the text.
    Text(&'static str, String),
    /// The field that said what the plan's rule says already, and that rule.
    Kept(&'static str, Rule),
}

impl Timing {
    pub fn read(fields: &mut Fields) -> Self {
        let faults_before = fields.fault_count();
        let mut zones = Vec::new();
        let schedule = fields.value("schedule").map(unquoted).and_then(|value| match value {
            value if is_hollow(&value) => None,
            Value::String(text) if !text.trim_start().starts_with('{') => {
                Some(Given::Text("schedule", text))
            }
            Value::Object(object) => {
                let rule = fields.within("schedule", object, |inner| {
                    let rule = read_rule(inner);
                    zones.extend(inner.setting("timezone"));
                    rule
                });
                (rule != RuleDraft::default()).then_some(Given::Object(rule))
            }
            _ => {
                let example = r#"{"kind": "daily", "at": "09:00"}"#;
                fields.refuse("schedule", format!("must be a JSON object such as {example}"));
                None
            }
        });
        let when = fields.setting("when").map(|text| Given::Text("when", text));
        if schedule.is_some() && when.is_some() {
            fields.refuse("when", "give either schedule or when, not both");
        }
        zones.extend(fields.setting("timezone"));
        Self { rule: schedule.or(when), zones, unreadable: fields.fault_count() > faults_before }
    }

    pub fn is_given(&self) -> bool {
        self.rule.is_some() || self.names_zone()
    }

    pub fn names_rule(&self) -> bool {
        self.rule.is_some()
    }

    /// Takes `rule` for the one that was given, even if it has no slot left.
    pub(super) fn keep(&mut self, rule: Rule) {
        self.rule = Some(Given::Kept(self.field(), rule));
    }

    pub fn names_zone(&self) -> bool {
        !self.zones.is_empty()
    }

    /// The field to blame for the rule as a whole.
    pub fn field(&self) -> &'static str {
        match self.rule {
            Some(Given::Text(field, _) | Given::Kept(field, _)) => field,
            _ => "schedule",
        }
    }

    /// The rule and zone in force after this. An empty error was reported when it was read.
    pub fn resolve(
        &self,
        stored: Option<&Rule>,
        default_zone: Option<&str>,
        now: Timestamp,
    ) -> Result<(Rule, Zone), Vec<FieldError>> {
        let zone = self.zone(default_zone).map_err(|fault| vec![fault])?;
        let rule = match (&self.rule, stored) {
            // A kind that does not exist is why its fields are unknown.
            (Some(Given::Object(draft)), _) if self.unreadable && draft.kind.is_some() => {
                let refusals = draft.resolve(&zone, now, stored).err().unwrap_or_default();
                Err(refusals.into_iter().filter(|refusal| refusal.field == "kind").collect())
            }
            _ if self.unreadable => Err(Vec::new()),
            (Some(Given::Object(draft)), _) => draft.resolve(&zone, now, stored),
            (Some(Given::Text(_, text)), _) => {
                parse_when(text, &zone, now, stored).map_err(|refusal| vec![refusal])
            }
            (Some(Given::Kept(_, stored)), _) | (None, Some(stored)) => Ok(stored.clone()),
            (None, None) => {
                let message = "is missing; give when, such as \"weekdays at 09:00\" or \"in 2 \
                               hours\", or a schedule such as {\"kind\": \"daily\", \"at\": \"09:00\"}";
                return Err(vec![FieldError::new("schedule", message)]);
            }
        };
        match rule {
            Ok(rule) => Ok((rule, zone)),
            Err(refusals) => Err(refusals.into_iter().map(|refusal| self.blame(refusal)).collect()),
        }
    }

    pub fn blame(&self, Refusal { field, message }: Refusal) -> FieldError {
        match (&self.rule, field) {
            (_, "timezone") => FieldError::new(field, message),
            (Some(Given::Text(..)), _) | (_, "") => FieldError::new(self.field(), message),
            _ => FieldError::new(format!("schedule.{field}"), message),
        }
    }

    pub fn zone(&self, default: Option<&str>) -> Result<Zone, FieldError> {
        self.find_zone(default).map_err(|message| FieldError::new("timezone", message))
    }

    fn find_zone(&self, default: Option<&str>) -> Result<Zone, String> {
        let named = |name: &str| Zone::named(name).map_err(|refusal| refusal.message);
        match (self.zones.as_slice(), default) {
            ([], Some(name)) => named(name),
            ([], None) => Err("this machine's zone has no IANA name; give one, such as \
                               Europe/Berlin, here or as timezone in config.toml"
                .into()),
            ([inner, outer], _) if named(inner)? != named(outer)? => {
                Err("differs from schedule.timezone; give only one timezone".into())
            }
            ([name, ..], _) => named(name),
        }
    }
}

fn read_rule(fields: &mut Fields) -> RuleDraft {
    /// Past this a JSON number is no longer exact.
    const EXACT: u64 = 1 << 53;
    let mut rule = RuleDraft {
        kind: fields.setting("kind"),
        at: fields.setting("at"),
        weekdays: fields.list("weekdays").unwrap_or_default(),
        every_minutes: fields.positive("every_minutes", EXACT),
        every_seconds: fields.positive("every_seconds", EXACT),
        anchor: fields.count("anchor", EXACT).map(u64::cast_signed),
        expr: fields.setting("expr"),
        end_at: fields.setting("end_at"),
        plan_id: fields.setting("plan_id"),
        on: fields.setting("on"),
    };
    // Zero is the epoch to an interval, and only filler to any other kind.
    if rule.anchor == Some(0) && rule.every_minutes.or(rule.every_seconds).is_none() {
        rule.anchor = None;
    }
    rule
}
