//! What a plan form holds, and what it asks of the engine.
//!
//! A form carries each field twice: as it is, and as it was first shown. Only the difference is
//! sent, so an edit leaves alone what the form cannot spell and what somebody else has changed.

use std::collections::BTreeMap;

use rota_api::ops::{OptionsReply, PlanView};
use rota_api::{Error, Result};
use rota_core::base::{FieldError, Object};
use rota_core::display;
use rota_core::plan::{Permission, Policy, RunAs, TargetKind, ToolFilter};
use serde_json::{Value, json};

use super::fields::{Control, FIELDS, Field};
use crate::web::request::Parameters;

/// Between the items of a list.
pub const COMMA: &str = ", ";

#[derive(Clone, Default)]
pub struct FormValues(BTreeMap<&'static str, String>);

impl FormValues {
    pub fn blank(options: &OptionsReply) -> Self {
        let mut values = Self::of_policy(&options.policy_defaults, &options.policy_defaults);
        values.0.extend([
            ("run_as", RunAs::default().to_string()),
            ("timezone", options.timezone.clone().unwrap_or_default()),
            ("model", options.default_model.name()),
            ("permission", Permission::default().to_string()),
            ("target_kind", TargetKind::default().to_string()),
            ("deliver", options.default_deliver.join(COMMA)),
        ]);
        values
    }

    pub fn of_plan(view: &PlanView) -> Self {
        let plan = &view.summary;
        let tools = match &view.tools[..] {
            [] if plan.run_as == RunAs::Agent => "[]".into(),
            globs if globs == ToolFilter::default().globs() => String::new(),
            globs => globs.join(COMMA),
        };
        let defaults = Policy::default_on(plan.run_as, &view.schedule);
        let mut values = Self::of_policy(&view.policy, &defaults);
        values.0.extend([
            ("run_as", plan.run_as.to_string()),
            ("name", plan.name.clone()),
            ("instructions", view.instructions.clone()),
            ("when", display::schedule(&plan.schedule_text, &plan.timezone)),
            ("timezone", plan.timezone.clone()),
            ("model", plan.model.name()),
            ("effort", plan.model.effort.clone().unwrap_or_default()),
            ("permission", plan.permission.to_string()),
            ("project", plan.project.clone()),
            ("tools", tools),
            ("deliver", view.deliver.join(COMMA)),
        ]);
        values
    }

    /// A setting at its default is blank, unless it is a choice with no blank option.
    fn of_policy(policy: &Policy, defaults: &Policy) -> Self {
        let (all, changed) = (policy.to_object(), display::settings(policy, defaults));
        let value = |field: &Field| {
            let key = field.policy_key()?;
            match field.control {
                Control::Select(options) if options.iter().all(|it| !it.0.is_empty()) => {
                    all.get(key)?.as_str().map(str::to_owned)
                }
                _ => changed.iter().find(|it| it.0 == key).map(|it| it.1.clone()),
            }
        };
        Self(FIELDS.iter().filter_map(|field| Some((field.name, value(field)?))).collect())
    }

    /// The fields whose names in the form start with `prefix`.
    pub fn sent(form: &Parameters, prefix: &str) -> Self {
        let value = |field: &Field| form.all(&format!("{prefix}{}", field.name)).join(COMMA);
        Self(FIELDS.iter().map(|field| (field.name, value(field))).collect())
    }

    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// Moves the changes since `was` on top of `stored`, which somebody else has made of `was`. Where
    /// both changed a field, the stored value stays, and the fault that is returned has this one's.
    pub fn rebase(&mut self, was: &Self, stored: &Self) -> Vec<FieldError> {
        let mut clashes = Vec::new();
        for Field { name, control, .. } in FIELDS.iter() {
            let (own, was, stored) = (self.get(name), was.get(name), stored.get(name));
            let value = if *control == Control::Channels {
                let has = |list: &str, item: &str| list.split(COMMA).any(|it| it == item);
                let kept = stored.split(COMMA).filter(|it| has(own, it) || !has(was, it));
                let added = own.split(COMMA).filter(|it| !has(was, it) && !has(stored, it));
                Vec::from_iter(kept.chain(added).filter(|it| !it.is_empty())).join(COMMA)
            } else if stored == was {
                own.to_owned()
            } else {
                if own != was && own != stored {
                    let message = format!("the other edit changed this too; you had “{own}”");
                    clashes.push(FieldError::new(*name, message));
                }
                stored.to_owned()
            };
            self.0.insert(name, value);
        }
        clashes
    }

    /// The fields that turn `was` into this.
    pub fn changes(&self, was: &Self, is_new: bool) -> Result<Object> {
        let run_as = match self.get("run_as") {
            "" => RunAs::default(),
            given => given.parse().map_err(|why| Error::invalid("run_as", why))?,
        };
        let (mut fields, mut policy, mut clear) = (Object::new(), Object::new(), Vec::new());
        for field in FIELDS.iter().filter(|field| field.applies(run_as)) {
            let (name, value) = (field.name, self.get(field.name));
            let value = match field.control {
                Control::Channels if same_items(value, was.get(name)) => continue,
                Control::Channels if value.is_empty() => json!([]),
                _ if value == was.get(name) || value.is_empty() && is_new => continue,
                _ if !value.is_empty() => value.into(),
                _ if field.is_essential() => return Err(Error::invalid(name, "must not be empty")),
                _ => {
                    clear.push(name);
                    continue;
                }
            };
            match field.policy_key() {
                Some(key) => policy.insert(key.into(), value),
                None => fields.insert(name.into(), value),
            };
        }
        fields.extend((!policy.is_empty()).then(|| ("policy".into(), Value::Object(policy))));
        fields.extend((!clear.is_empty()).then(|| ("clear".into(), json!(clear))));
        Ok(fields)
    }
}

fn same_items(one: &str, other: &str) -> bool {
    let within = |a: &str, b: &str| a.split(COMMA).all(|item| b.split(COMMA).any(|it| it == item));
    within(one, other) && within(other, one)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(pairs: &[(&'static str, &str)]) -> Result<Value> {
        let was = [("name", "a"), ("deliver", "x, y"), ("policy.timeout", "5m")];
        let was = FormValues(was.map(|(name, value)| (name, value.to_owned())).into());
        let mut values = was.clone();
        values.0.extend(pairs.iter().map(|(name, value)| (*name, (*value).to_owned())));
        values.changes(&was, false).map(Value::Object)
    }

    #[test]
    fn a_rebased_form_keeps_both_edits_and_the_other_one_where_they_clash() {
        for (name, [was, own, stored], expected, clashes) in [
            ("permission", ["auto", "auto", "read-only"], "read-only", false),
            ("permission", ["auto", "ask", "auto"], "ask", false),
            ("permission", ["auto", "ask", "ask"], "ask", false),
            ("permission", ["ask", "auto", "read-only"], "read-only", true),
            ("deliver", ["a", "a, b", "a, c"], "a, c, b", false),
            ("deliver", ["a, b", "a, b, c", "b"], "b, c", false),
            ("deliver", ["a", "", "a, c"], "c", false),
            ("deliver", ["", "b", ""], "b", false),
        ] {
            let values = |value: &str| FormValues([(name, value.to_owned())].into());
            let mut own = values(own);
            let found = own.rebase(&values(was), &values(stored));
            assert_eq!((own.get(name), !found.is_empty()), (expected, clashes));
        }
    }

    #[test]
    fn only_what_was_changed_is_sent() {
        for (pairs, expected) in [
            (&[("deliver", "y, x")][..], json!({})),
            (&[("deliver", "")], json!({"deliver": []})),
            (&[("policy.timeout", "")], json!({"clear": ["policy.timeout"]})),
            (&[("policy.retries", "0")], json!({"policy": {"retries": "0"}})),
            (&[("run_as", "script"), ("model", "m")], json!({"run_as": "script"})),
        ] {
            assert_eq!(edit(pairs).unwrap(), expected);
        }
        assert_eq!(edit(&[("name", "")]).unwrap_err().fields[0].field, "name");
    }
}
