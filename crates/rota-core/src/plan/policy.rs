use rota_schedule::{ActiveHours, Period, Rule};
use serde::{Deserialize, Serialize};

use super::RunAs;
use crate::fields::Object;
use crate::money::Usd;
use crate::string_enum;

string_enum! {
    /// What a due slot or an event does while an earlier run of its plan is unfinished.
    pub enum Overlap {
        Skip = "skip",
        /// One waits for its turn, and further ones are skipped.
        Queue = "queue",
        /// Every one waits for its turn.
        All = "all",
        Allow = "allow",
        Replace = "replace",
    }
}

string_enum! {
    /// What becomes of slots that passed while rota was down.
    pub enum Missed {
        Latest = "latest",
        All = "all",
        Skip = "skip",
    }
}

string_enum! {
    pub enum DeliverOn {
        Always = "always",
        Failure = "failure",
        Never = "never",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub overlap: Overlap,
    pub missed: Missed,
    pub max_late: Period,
    pub max_runs: Option<u32>,
    pub jitter: Option<Period>,
    pub active_hours: Option<ActiveHours>,
    pub max_runs_per_day: Option<u32>,
    pub timeout: Period,
    /// `None` waits for a fault to pass, however many tries that takes.
    pub retries: Option<u32>,
    /// `provider/model` names.
    pub fallbacks: Vec<String>,
    pub suspend_after_failures: u32,
    pub max_rounds: u32,
    pub max_tool_calls: u32,
    pub max_result_bytes: u32,
    pub run_usd: Option<Usd>,
    pub day_usd: Option<Usd>,
    pub approval_timeout: Period,
    pub precheck: Option<String>,
    pub verify: Option<String>,
    pub network: bool,
    pub worktree: bool,
    pub deliver_on: DeliverOn,
}

impl Policy {
    /// Whether the setting `key` does anything for this kind of run.
    pub fn applies(key: &str, run_as: RunAs) -> bool {
        match key {
            "fallbacks" | "max_rounds" | "max_tool_calls" | "max_result_bytes" | "run_usd"
            | "day_usd" | "approval_timeout" => run_as == RunAs::Agent,
            "retries" | "verify" | "worktree" => run_as != RunAs::Notify,
            _ => true,
        }
    }

    pub fn to_object(&self) -> Object {
        match serde_json::to_value(self) {
            Ok(serde_json::Value::Object(object)) => object,
            _ => Object::new(),
        }
    }

    /// The defaults of a plan with this rule. A slot that is skipped has a successor and an event
    /// has none, so events queue, and for longer.
    pub fn default_on(run_as: RunAs, rule: &Rule) -> Self {
        const WEEK: Period = Period::from_secs(7 * 24 * 3600);
        match Self::default_for(run_as) {
            timed if rule.is_event() => Self { overlap: Overlap::All, max_late: WEEK, ..timed },
            timed => timed,
        }
    }

    /// The defaults of a plan that has slots.
    pub fn default_for(run_as: RunAs) -> Self {
        const DAY: Period = Period::from_secs(24 * 3600);
        Self {
            overlap: Overlap::Skip,
            missed: Missed::Latest,
            max_late: DAY,
            max_runs: None,
            jitter: None,
            active_hours: None,
            max_runs_per_day: None,
            timeout: Period::from_secs(30 * 60),
            // A script that failed halfway may have had its effect.
            retries: (run_as == RunAs::Script).then_some(0),
            fallbacks: Vec::new(),
            suspend_after_failures: 10,
            max_rounds: 50,
            max_tool_calls: 200,
            max_result_bytes: 4 << 20,
            run_usd: None,
            day_usd: None,
            approval_timeout: DAY,
            precheck: None,
            verify: None,
            network: false,
            worktree: false,
            deliver_on: DeliverOn::Always,
        }
    }
}
