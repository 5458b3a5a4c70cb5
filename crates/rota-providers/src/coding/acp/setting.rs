//! A session's mode, model or effort: a config option, or the older field that some agents have instead.

use rota_core::ports::AgentFault;
use serde_json::{Value, json};

use crate::coding::process::AgentProcess;
use crate::json::items;

#[derive(Clone, Copy)]
pub(super) enum Category {
    Mode,
    Model,
    Effort,
}

pub(super) struct Setting {
    pub choices: Vec<String>,
    pub current: Option<String>,
    method: &'static str,
    /// The request that changes it, and the key there that takes the new value.
    params: Value,
    key: &'static str,
}

impl Setting {
    pub fn of(session: &Value, category: Category) -> Option<Self> {
        let name = match category {
            Category::Mode => "mode",
            Category::Model => "model",
            Category::Effort => "thought_level",
        };
        // Ids are the agent's own; only the category is shared.
        if let Some(option) =
            items(&session["configOptions"]).iter().find(|o| o["category"] == name)
        {
            let listed = items(&option["options"]);
            let grouped = listed.iter().flat_map(|group| items(&group["options"]));
            return Some(Self {
                choices: listed
                    .iter()
                    .chain(grouped)
                    .filter_map(|choice| word(&choice["value"]))
                    .collect(),
                current: word(&option["currentValue"]),
                method: "session/set_config_option",
                params: json!({"configId": option["id"]}),
                key: "value",
            });
        }
        let (state, [list, id, current], method, key) = match category {
            Category::Mode => (
                &session["modes"],
                ["availableModes", "id", "currentModeId"],
                "session/set_mode",
                "modeId",
            ),
            Category::Model => (
                &session["models"],
                ["availableModels", "modelId", "currentModelId"],
                "session/set_model",
                "modelId",
            ),
            Category::Effort => return None,
        };
        let choices =
            state[list].as_array()?.iter().filter_map(|choice| word(&choice[id])).collect();
        Some(Self { choices, current: word(&state[current]), method, params: json!({}), key })
    }

    pub fn offers(&self, value: &str) -> bool {
        self.choices.iter().any(|choice| choice == value)
    }

    pub async fn choose(
        mut self,
        agent: &mut AgentProcess,
        session: &str,
        value: &str,
    ) -> Result<Value, AgentFault> {
        self.params["sessionId"] = json!(session);
        self.params[self.key] = json!(value);
        agent.call(self.method, self.params, super::read_error).await
    }
}

fn word(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}
