//! The flags that `add` and `edit` share, as a plan's fields.
//!
//! Values go to the engine as they were typed, and it validates them. Each flag's id is its field's
//! name, so that an error can name the flag.

use clap::Args;
use rota_api::{Error, Result};
use rota_config::host::{Host, is_path, resolved};
use rota_core::base::Object;
use serde::Serialize;
use serde_json::{Value, json};

use super::policy_flags::PolicyFlags;

#[derive(Args, Serialize)]
pub struct PlanFlags {
    /// The plan's name; by default the start of the instructions
    #[arg(long)]
    name: Option<String>,
    /// Run the instructions as a shell script, in the sandbox
    #[arg(long, group = "kind")]
    #[serde(skip)]
    script: bool,
    /// Deliver the instructions as a message
    #[arg(long, group = "kind")]
    #[serde(skip)]
    notify: bool,
    /// Give the instructions to a model (the default)
    #[arg(long, group = "kind")]
    #[serde(skip)]
    agent: bool,
    /// The schedule's time zone, such as Europe/Berlin
    #[arg(long = "tz", alias = "timezone", value_name = "ZONE")]
    pub timezone: Option<String>,
    /// Do not run after this time
    #[arg(long = "until", alias = "end-at", value_name = "TIME")]
    #[serde(skip)]
    pub end_at: Option<String>,
    /// A configured project, or a folder; by default the one that you are in
    #[arg(long)]
    project: Option<String>,
    /// read-only, ask (the default), auto or full
    #[arg(long)]
    permission: Option<String>,
    /// Channels to tell besides the inbox; '' for none
    #[arg(long, value_name = "CHANNEL,…", value_delimiter = ',')]
    deliver: Option<Vec<String>>,
    /// One of a chat channel's chats
    #[arg(long = "chat", alias = "chat-id", value_name = "CHAT")]
    chat_id: Option<String>,

    /// The model's provider
    #[arg(long, help_heading = AGENT)]
    provider: Option<String>,
    /// The model's name
    #[arg(long, help_heading = AGENT)]
    model: Option<String>,
    /// The reasoning effort, such as low or high
    #[arg(long, help_heading = AGENT)]
    effort: Option<String>,
    /// The provider's service tier, such as flex
    #[arg(long, value_name = "TIER", help_heading = AGENT)]
    service_tier: Option<String>,
    /// Globs over server__tool, with ! to exclude; '' for none
    #[arg(long, value_name = "GLOB,…", value_delimiter = ',', help_heading = AGENT)]
    tools: Option<Vec<String>>,
    /// new_topic (the default): a fresh thread each run; own_thread: one for all runs
    #[arg(long = "target", alias = "target-kind", value_name = "KIND", help_heading = AGENT)]
    target_kind: Option<String>,
    /// Continue this thread
    #[arg(long = "thread", value_name = "THREAD", help_heading = AGENT)]
    target_binding_id: Option<String>,
    /// A key of session_settings
    #[arg(long = "session", value_name = "KEY=VALUE", value_parser = pair, help_heading = AGENT)]
    #[serde(skip)]
    session_settings: Vec<(String, String)>,

    #[command(flatten)]
    #[serde(skip)]
    policy_flags: PolicyFlags,
}

const AGENT: &str = "Agent plans";

impl PlanFlags {
    /// Refuses a policy key that is given twice, since only one of its values could hold.
    pub fn fields(&self, host: &Host) -> Result<Object> {
        let PolicyFlags { named, pairs } = &self.policy_flags;
        let mut policy = given(named);
        for (key, value) in pairs {
            if policy.insert(key.clone(), json!(value)).is_some() {
                return Err(Error::invalid(&format!("policy.{key}"), "is given twice"));
            }
        }
        let mut fields = given(self);
        let kinds = [(self.script, "script"), (self.notify, "notify"), (self.agent, "agent")];
        if let Some((_, kind)) = kinds.iter().find(|(chosen, _)| *chosen) {
            fields.insert("run_as".into(), json!(kind));
        }
        if let Some(project) = &self.project {
            fields.insert("project".into(), project_name(project, host).into());
        }
        if self.target_binding_id.is_some() {
            fields.entry("target_kind").or_insert("binding".into());
        }
        let session = self.session_settings.iter().map(|(key, value)| (key.clone(), json!(value)));
        for (name, object) in [("policy", policy), ("session_settings", session.collect())] {
            if !object.is_empty() {
                fields.insert(name.into(), object.into());
            }
        }
        Ok(fields)
    }
}

/// A project's name as it is, and a folder as the daemon can find it.
pub fn project_name(given: &str, host: &Host) -> String {
    let path = host.expand(given).filter(|_| is_path(given));
    path.map_or_else(|| given.to_owned(), |path| resolved(&path).display().to_string())
}

/// The flags that were given.
fn given(flags: &impl Serialize) -> Object {
    let mut fields = json!(flags).as_object().cloned().unwrap_or_default();
    fields.retain(|_, value| !value.is_null());
    for list in fields.values_mut().filter_map(Value::as_array_mut) {
        list.retain(|item| item != "");
    }
    fields
}

pub(super) fn pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((_, "")) => Err("the value is missing; `rota edit --clear KEY` resets a setting"),
        Some((key, value)) => Ok((field_name(key), value.to_owned())),
        None => Err("write it as KEY=VALUE"),
    }
}

/// A field's name, from the spelling of its flag.
pub fn field_name(given: &str) -> String {
    given.trim().replace('-', "_")
}

#[cfg(test)]
mod tests {
    use clap::FromArgMatches;

    use super::*;

    fn fields(words: &[&str]) -> Value {
        let command = PlanFlags::augment_args(clap::Command::new("add").no_binary_name(true));
        let flags = PlanFlags::from_arg_matches(&command.get_matches_from(words)).unwrap();
        flags.fields(&Host::new([].into(), Some("/nowhere".into())).unwrap()).unwrap().into()
    }

    #[test]
    fn only_flags_that_were_given_become_fields() {
        assert_eq!(fields(&[]), json!({}));
        assert_eq!(
            fields(&["--script", "--tz=UTC", "--deliver=a,b", "--tools=", "--project=~/shop"]),
            json!({"run_as": "script", "timezone": "UTC", "deliver": ["a", "b"], "tools": [],
                   "project": "/nowhere/shop"})
        );
    }

    #[test]
    fn policy_flags_and_pairs_share_one_object() {
        assert_eq!(
            fields(&["--network", "--worktree=false", "--retries=0", "--policy=max-rounds=3"]),
            json!({"policy": {"network": "true", "worktree": "false", "retries": "0",
                              "max_rounds": "3"}})
        );
    }
}
