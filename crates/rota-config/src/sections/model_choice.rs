//! The model that `[defaults]` or a project chooses.

use rota_api::Result;
use rota_core::plan::ModelFields;

use super::{Reader, providers};
use crate::file::Setting;

/// Checks what a table gave, if it says anything of a model. The provider and model that it leaves
/// out are filled in from the defaults so far.
pub fn read(reader: &mut Reader, at: &Setting, given: ModelFields) -> Result<Option<ModelFields>> {
    if given == ModelFields::default() {
        return Ok(None);
    }
    if let Some(name) = &given.provider {
        providers::check_named(reader, &at.at("provider"), name)?;
    }
    let settings = &reader.setup.settings;
    let defaults = &settings.default_model;
    let provider = match (given.provider.or(defaults.provider.clone()), &given.model) {
        (Some(provider), _) => Some(provider),
        // A provider may yet be detected in the daemon's environment.
        _ if settings.providers.is_empty() => None,
        (None, Some(model)) => {
            let mut serving = settings.providers.iter().filter(|(_, it)| it.model(model).is_some());
            match (serving.next(), serving.next()) {
                (Some((provider, _)), None) => Some(provider.clone()),
                _ => {
                    return Err(at
                        .at("model")
                        .fault("say whose model it is with the key provider"));
                }
            }
        }
        (None, None) => return Err(at.fault("needs the key provider")),
    };
    let check = |key, given: &Option<String>, valid: Option<&Vec<String>>| match (given, valid) {
        (Some(given), Some(valid)) => at.at(key).check_known(given, key, valid),
        _ => Ok(()),
    };
    let models = provider.as_ref().and_then(|name| settings.providers.get(name));
    let models = models.map(|provider| &provider.models).filter(|models| !models.is_empty());
    check("model", &given.model, models.map(|all| all.keys().cloned().collect()).as_ref())?;
    let model = (given.model)
        .or_else(|| defaults.model.clone().filter(|_| provider == defaults.provider))
        .or_else(|| providers::obvious_model(reader, provider.as_deref()?));
    let info = model.as_ref().and_then(|model| models?.get(model));
    check("effort", &given.effort, info.and_then(|it| it.efforts.as_ref()))?;
    check("service_tier", &given.service_tier, info.and_then(|it| it.service_tiers.as_ref()))?;
    Ok(Some(ModelFields { provider, model, ..given }))
}
