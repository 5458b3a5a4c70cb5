//! The plan form's fields, in the order of the page. What they may hold is the engine's to judge.

use rota_core::plan::{Policy, RunAs};

#[derive(Clone, Copy, PartialEq)]
pub enum Control {
    Line,
    Text,
    /// Each a value and its label.
    Select(&'static [(&'static str, &'static str)]),
    Radios(&'static [(&'static str, &'static str)]),
    Flag,
    /// A box to tick for each channel.
    Channels,
}

pub struct Field {
    /// Its path among a plan's fields.
    pub name: &'static str,
    pub group: &'static str,
    pub label: &'static str,
    pub control: Control,
    pub placeholder: &'static str,
    pub hint: &'static str,
}

impl Field {
    pub fn policy_key(&self) -> Option<&'static str> {
        self.name.strip_prefix("policy.")
    }

    pub fn applies(&self, run_as: RunAs) -> bool {
        match self.name {
            "model" | "effort" | "tools" | "target_kind" => run_as == RunAs::Agent,
            _ => self.policy_key().is_none_or(|key| Policy::applies(key, run_as)),
        }
    }

    /// Whether a stored plan must have it.
    pub fn is_essential(&self) -> bool {
        matches!(self.name, "name" | "instructions" | "when")
    }

    /// Whether the engine's error for `path` belongs beside it.
    pub fn answers_for(&self, path: &str) -> bool {
        match path.split('.').next() {
            Some("schedule") => self.name == "when",
            Some("provider") => self.name == "model",
            _ => self.name == path,
        }
    }
}

const KINDS: Control =
    Control::Radios(&[("agent", "Agent"), ("script", "Script"), ("notify", "Message")]);

const PERMISSIONS: Control = Control::Select(&[
    ("read-only", "Read-only: change nothing"),
    ("ask", "Ask: wait for approval"),
    ("auto", "Auto: act without asking"),
    ("full", "Full: no sandbox"),
]);

const THREADS: Control = Control::Select(&[
    ("new_topic", "A new one for each run"),
    ("own_thread", "One that its runs share"),
]);

const OCCASIONS: Control = Control::Select(&[
    ("always", "Every result"),
    ("failure", "Failures only"),
    ("never", "Nothing"),
]);

const OVERLAPS: Control = Control::Select(&[
    ("", "Skip a slot, and queue every event"),
    ("skip", "Skip the new run"),
    ("queue", "Queue one run"),
    ("all", "Queue every run"),
    ("allow", "Run both"),
    ("replace", "Replace the old run"),
]);

const MISSES: Control = Control::Select(&[
    ("latest", "Run the latest slot"),
    ("all", "Run every missed slot"),
    ("skip", "Skip them"),
]);

macro_rules! fields {
    ($($group:literal { $($name:literal: $label:literal, $control:expr, $placeholder:literal, $hint:literal;)+ })+) => {{
        use Control::*;
        &[$($(Field {
            name: $name,
            group: $group,
            label: $label,
            control: $control,
            placeholder: $placeholder,
            hint: $hint,
        },)+)+]
    }};
}

pub const FIELDS: &[Field] = fields! {
    "work" {
        "run_as": "Kind", KINDS, "", "";
        "name": "Name", Line, "Morning digest", "";
        "instructions": "Instructions", Text, "", "An agent's prompt, a script's shell text, or the message itself.";
    }
    "schedule" {
        "when": "When", Line, "weekdays at 09:00", "A phrase, a cron line, an RRULE, or “webhook”.";
        "timezone": "Time zone", Line, "Europe/Berlin", "";
    }
    "rights" {
        "model": "Model", Line, "provider/model", "";
        "effort": "Effort", Line, "The model's own", "";
        "permission": "Permission", PERMISSIONS, "", "";
        "project": "Project", Line, "default", "";
        "tools": "Tools", Line, "All", "Such as files__*, !files__move_file; or [] for none.";
        "target_kind": "Thread", THREADS, "", "Fixed once the plan is made.";
    }
    "results" {
        "deliver": "Channels", Channels, "", "";
        "policy.deliver_on": "Send", OCCASIONS, "", "";
    }
    "more" {
        "policy.run_usd": "Cap for a run, in dollars", Line, "None", "";
        "policy.day_usd": "Cap for a day, in dollars", Line, "None", "";
        "policy.timeout": "Timeout", Line, "30m", "";
        "policy.retries": "Retries", Line, "Wait out an outage; 0 for a script", "";
        "policy.overlap": "If the last run is unfinished", OVERLAPS, "", "";
        "policy.missed": "After downtime", MISSES, "", "";
        "policy.active_hours": "Active hours", Line, "All, or such as 08:00-22:00", "";
        "policy.max_runs": "End after this many runs", Line, "Never", "";
        "policy.precheck": "Precheck", Text, "", "Shell text run first. Exit 0 goes on, and 1 skips the run.";
        "policy.verify": "Verify", Text, "", "Shell text given the output. Any exit but 0 fails the run.";
        "policy.network": "Allow the network in the sandbox", Flag, "", "";
        "policy.worktree": "Use a fresh git worktree for each run", Flag, "", "";
    }
};
