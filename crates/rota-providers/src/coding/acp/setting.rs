//! A session's mode, model or effort: a config option, or the older field that some agents have instead.

use agent_client_protocol_schema::v1::{
    self as acp, AGENT_METHOD_NAMES as METHODS, SessionConfigOptionCategory as Category,
};
use rota_core::ports::AgentFault;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::coding::process::AgentProcess;

/// What an agent answers when a session is opened or one of its settings is changed.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Session {
    /// Only a new session's is given.
    pub session_id: Option<String>,
    /// Read apart, since serde cannot flatten the schema's type.
    #[serde(skip)]
    settings: acp::LoadSessionResponse,
    models: Option<ModelState>,
}

/// Gemini CLI has this and `session/set_model` instead of a config option. The schema has neither.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ModelState {
    available_models: Vec<AvailableModel>,
    current_model_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AvailableModel {
    model_id: String,
}

pub(super) struct Setting {
    pub choices: Vec<String>,
    pub current: Option<String>,
    kind: SettingKind,
}

enum SettingKind {
    ConfigOption(acp::SessionConfigId),
    Mode,
    Model,
}

impl Session {
    pub async fn request(
        process: &mut AgentProcess,
        method: &str,
        params: Value,
    ) -> Result<Self, AgentFault> {
        let result = process.call(method, params, super::read_error).await?;
        Self::read(&result).map_err(|error| super::invalid(&process.program, &error))
    }

    /// An agent that has nothing to say may answer with null.
    fn read(result: &Value) -> serde_json::Result<Self> {
        let session = Option::deserialize(result)?.unwrap_or_default();
        Ok(Self { settings: Deserialize::deserialize(result)?, ..session })
    }

    pub fn mode(&self) -> Option<Setting> {
        self.config_option(Category::Mode).or_else(|| {
            let modes = &self.settings.modes.as_ref()?.available_modes;
            let choices = modes.iter().map(|mode| mode.id.to_string()).collect();
            Some(Setting { choices, current: None, kind: SettingKind::Mode })
        })
    }

    pub fn model(&self) -> Option<Setting> {
        self.config_option(Category::Model).or_else(|| {
            let ModelState { available_models, current_model_id } = self.models.as_ref()?;
            let choices = available_models.iter().map(|model| model.model_id.clone()).collect();
            Some(Setting { choices, current: current_model_id.clone(), kind: SettingKind::Model })
        })
    }

    pub fn effort(&self) -> Option<Setting> {
        self.config_option(Category::ThoughtLevel)
    }

    /// Ids are the agent's own; only the category is shared.
    fn config_option(&self, category: Category) -> Option<Setting> {
        let mut options = self.settings.config_options.iter().flatten();
        let option = options.find(|option| option.category.as_ref() == Some(&category))?;
        let acp::SessionConfigKind::Select(select) = &option.kind else { return None };
        let choices = match select.options.clone() {
            acp::SessionConfigSelectOptions::Ungrouped(choices) => choices,
            acp::SessionConfigSelectOptions::Grouped(groups) => {
                groups.into_iter().flat_map(|group| group.options).collect()
            }
            _ => return None,
        };
        Some(Setting {
            choices: choices.iter().map(|choice| choice.value.to_string()).collect(),
            current: Some(select.current_value.to_string()),
            kind: SettingKind::ConfigOption(option.id.clone()),
        })
    }
}

impl Setting {
    pub fn offers(&self, value: &str) -> bool {
        self.choices.iter().any(|choice| choice == value)
    }

    /// Returns the session as it then is, if the agent says.
    pub async fn choose(
        self,
        process: &mut AgentProcess,
        session: &str,
        value: &str,
    ) -> Result<Option<Session>, AgentFault> {
        let session = acp::SessionId::new(session);
        let (method, request) = match self.kind {
            SettingKind::ConfigOption(id) => {
                let request = acp::SetSessionConfigOptionRequest::new(session, id, value);
                (METHODS.session_set_config_option, json!(request))
            }
            SettingKind::Mode => {
                let request = acp::SetSessionModeRequest::new(session, value.to_owned());
                (METHODS.session_set_mode, json!(request))
            }
            SettingKind::Model => {
                ("session/set_model", json!({"sessionId": session, "modelId": value}))
            }
        };
        let changed = Session::request(process, method, request).await?;
        Ok(changed.settings.config_options.is_some().then_some(changed))
    }
}
