//! Choosing a provider, model, effort and tier.

use crate::base::FieldError;
use crate::base::text::listed;
use crate::budget::prices;
use crate::plan::{ModelChoice, ModelFields, PlanSpec};
use crate::ports::{AGENTS_CHOICE, ModelInfo};
use crate::settings::{Project, Provider, Settings};

/// What is accepted for a model of which nobody has said what it takes.
const USUAL_EFFORTS: &[&str] = &["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const USUAL_TIERS: &[&str] = &["auto", "default", "flex", "priority", "standard_only"];

const NO_PROVIDER: &str =
    "no model provider is set up. Export ANTHROPIC_API_KEY or OPENAI_API_KEY \
where rota starts, put codex, claude or gemini on PATH, or add these lines to config.toml in rota's home:

    [providers.local]
    kind = \"openai-chat\"
    base_url = \"http://127.0.0.1:8080/v1\"

A script or notify plan needs no model";

/// The providers that one project may use.
#[derive(Clone, Copy)]
pub struct ModelResolver<'a> {
    pub settings: &'a Settings,
    pub project: &'a Project,
}

impl<'a> ModelResolver<'a> {
    /// Completes `given` from `inherited`, then the project, then the defaults, and checks it.
    pub fn choose(
        self,
        given: &ModelFields,
        inherited: Option<ModelChoice>,
    ) -> Result<ModelChoice, FieldError> {
        let inherited = ModelFields::from(inherited);
        let mut below: Vec<ModelFields> = Vec::new();
        for layer in [&self.settings.default_model, &self.project.default_model, &inherited] {
            let layer = self.overlay(layer, &below);
            if layer.provider.as_ref().is_some_and(|name| self.provider(name).is_some()) {
                below.push(layer);
            }
        }
        self.check(self.overlay(given, &below))
    }

    /// The model that `name`, as `provider/model`, stands for among a plan's fallbacks.
    pub fn fallback(self, name: &str) -> Result<ModelChoice, FieldError> {
        let given = ModelFields { model: Some(name.into()), ..ModelFields::default() };
        self.check(self.overlay(&given, &[])).map_err(|FieldError { message, .. }| {
            FieldError::new("policy.fallbacks", format!("each is provider/model; {message}"))
        })
    }

    /// The model that a plan's next run would use, unless it follows a thread.
    pub fn in_effect(self, spec: &PlanSpec) -> Result<ModelChoice, FieldError> {
        spec.model().cloned().map_or_else(|| self.choose(&ModelFields::default(), None), Ok)
    }

    fn allowed(self) -> impl Iterator<Item = (&'a String, &'a Provider)> {
        self.settings.providers.iter().filter(move |(name, _)| self.project.allows(name))
    }

    fn provider(self, name: &str) -> Option<&'a Provider> {
        self.settings.providers.get(name).filter(|_| self.project.allows(name))
    }

    /// Fills what `top` omits from the nearest layer below it that can say.
    fn overlay(self, top: &ModelFields, below: &[ModelFields]) -> ModelFields {
        let nearest = below.last();
        let (provider, model) = self.locate(top, nearest.and_then(|layer| layer.provider.as_ref()));
        let model = model.or_else(|| {
            let same_provider = below.iter().rev().filter(|layer| layer.provider == provider);
            let models = &self.provider(provider.as_ref()?)?.models;
            let only = models.keys().next().filter(|_| models.len() == 1);
            same_provider.filter_map(|layer| layer.model.as_ref()).next().or(only).cloned()
        });
        let kept = nearest.filter(|layer| layer.provider == provider && layer.model == model);
        ModelFields {
            effort: top.effort.clone().or_else(|| kept?.effort.clone()),
            service_tier: top.service_tier.clone().or_else(|| kept?.service_tier.clone()),
            provider,
            model,
        }
    }

    /// The provider that `top` means, and its model's name there.
    fn locate(self, top: &ModelFields, usual: Option<&String>) -> (Option<String>, Option<String>) {
        let usual = usual.or_else(|| the_only(self.allowed().map(|(name, _)| name)));
        let Some(model) = &top.model else {
            return (top.provider.as_ref().or(usual).cloned(), None);
        };
        let serves = |name: &&String| self.provider(name).is_some_and(|p| p.model(model).is_some());
        let listing = match &top.provider {
            Some(given) => Some(given).filter(serves),
            None => usual
                .filter(serves)
                .or_else(|| the_only(self.allowed().map(|(name, _)| name).filter(serves))),
        };
        let prefixed = model.split_once('/').filter(|(name, _)| {
            self.settings.providers.contains_key(*name)
                && top.provider.as_ref().is_none_or(|given| given == name)
        });
        match (listing, prefixed) {
            (None, Some((name, model))) => (Some(name.into()), Some(model.into())),
            _ => (listing.or(top.provider.as_ref()).or(usual).cloned(), Some(model.clone())),
        }
    }

    fn check(self, fields: ModelFields) -> Result<ModelChoice, FieldError> {
        if self.settings.providers.is_empty() {
            return Err(FieldError::new("provider", NO_PROVIDER));
        }
        let found = fields.provider.and_then(|name| Some((self.provider(&name)?, name)));
        let Some((provider, name)) = found else {
            let allowed = listed(self.allowed().map(|(name, _)| name));
            let message = format!("must be one that this project may use: {allowed}");
            return Err(FieldError::new("provider", message));
        };
        let unlisted = ModelInfo::default();
        let own_choice = provider.agent_kind().map(|_| AGENTS_CHOICE);
        let found = fields.model.or(own_choice.map(String::from)).and_then(|model| {
            let needs_no_listing = provider.models.is_empty() || own_choice == Some(model.as_str());
            let info = provider.model(&model);
            Some((info.or(needs_no_listing.then_some(&unlisted))?, model))
        });
        let Some((info, model)) = found else {
            let message = if provider.models.is_empty() {
                format!("is missing, and {name} did not say which it serves; name one")
            } else {
                format!("must be one that {name} serves: {}", listed(provider.models.keys()))
            };
            return Err(FieldError::new("model", message));
        };
        let usual_efforts = prices::known(&model).map_or(USUAL_EFFORTS, |known| known.efforts);
        let effort = one_of("effort", fields.effort, &info.efforts, usual_efforts)?;
        let service_tier =
            one_of("service_tier", fields.service_tier, &info.service_tiers, USUAL_TIERS)?;
        Ok(ModelChoice { provider: name, model, effort, service_tier })
    }
}

fn the_only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

fn one_of(
    field: &str,
    given: Option<String>,
    stated: &Option<Vec<String>>,
    usual: &[&str],
) -> Result<Option<String>, FieldError> {
    let Some(given) = given else { return Ok(None) };
    let valid: Vec<&str> = match stated {
        Some(stated) => stated.iter().map(String::as_str).collect(),
        None => usual.to_vec(),
    };
    let message = match valid.iter().find(|word| word.eq_ignore_ascii_case(&given)) {
        Some(word) => return Ok(Some((*word).to_owned())),
        None if valid.is_empty() => {
            "this model takes none; leave it out or choose another model".into()
        }
        None => format!("this model takes: {}", listed(valid)),
    };
    Err(FieldError::new(field, message))
}
