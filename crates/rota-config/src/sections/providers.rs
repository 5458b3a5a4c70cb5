//! `[providers]` and their models, or else the providers that the usual variables point to.

use std::collections::BTreeMap;
use std::sync::Arc;

use rota_api::Result;
use rota_channels::Secret;
use rota_core::base::{Price, Usd};
use rota_core::budget::prices;
use rota_core::ports::{AGENTS_CHOICE, AgentKind, Model, ModelInfo};
use rota_core::settings::Provider;
use rota_providers::model::{Api, Endpoint, connect};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use super::Reader;
use super::agents::{self, AgentTable, KNOWN_AGENTS};
use crate::file::{self, Dollars, Filled, Setting, TextMode};
use crate::host::Host;
use crate::unusable::Unusable;

const APIS: [Api; 3] = [Api::OpenaiChat, Api::OpenaiResponses, Api::Anthropic];
const AGENTS: [AgentKind; 3] = [AgentKind::Codex, AgentKind::ClaudeCode, AgentKind::Acp];

/// A model API.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct ApiTable {
    /// Its address; by default the maker's own.
    base_url: Option<Filled>,
    /// Its key; env:NAME and secret:NAME work.
    api_key: Option<Secret>,
    /// Its models; without any, rota asks the provider.
    models: BTreeMap<String, ModelTable>,
}

/// One model.
#[derive(Deserialize, JsonSchema)]
pub struct ModelTable {
    /// The reasoning efforts that plans may choose.
    efforts: Option<Vec<String>>,
    /// The service tiers that plans may choose.
    #[serde(default)]
    service_tiers: Vec<String>,
    /// The longest reply; 4,096 for a model that rota does not know.
    max_output_tokens: Option<u32>,
    /// The size of the model's context; 128,000 for a model that rota does not know.
    context_tokens: Option<u32>,
    /// Dollars for a million input tokens.
    input_usd_per_mtok: Option<Dollars>,
    /// Dollars for a million output tokens.
    output_usd_per_mtok: Option<Dollars>,
    /// Dollars for a million tokens read from the cache; by default the input price.
    cached_input_usd_per_mtok: Option<Dollars>,
    /// Dollars for a million tokens written to the cache; by default 1.25 times the input price.
    cache_write_usd_per_mtok: Option<Dollars>,
}

pub fn schema(generator: &mut SchemaGenerator) -> Schema {
    super::kinds::schema([
        (APIS.map(Api::kind).into(), ApiTable::json_schema(generator)),
        (AGENTS.map(AgentKind::as_str).into(), AgentTable::json_schema(generator)),
    ])
}

pub const KEY_VARIABLES: [&str; 4] =
    [DETECTED[0].key, DETECTED[0].url, DETECTED[1].key, DETECTED[1].url];

/// A provider that needs no configuration.
struct DetectedProvider {
    name: &'static str,
    key: &'static str,
    url: &'static str,
    api: Api,
    model: &'static str,
}

/// The first that is found is the default.
const DETECTED: [DetectedProvider; 2] = [
    DetectedProvider {
        name: "anthropic",
        key: "ANTHROPIC_API_KEY",
        url: "ANTHROPIC_BASE_URL",
        api: Api::Anthropic,
        model: prices::DEFAULT_ANTHROPIC,
    },
    DetectedProvider {
        name: "openai",
        key: "OPENAI_API_KEY",
        url: "OPENAI_BASE_URL",
        api: Api::OpenaiResponses,
        model: prices::DEFAULT_OPENAI,
    },
];

pub fn read<'a>(
    reader: &mut Reader,
    at: &Setting,
    names: impl ExactSizeIterator<Item = &'a String>,
) -> Result<()> {
    if names.len() == 0 {
        for detected in &DETECTED {
            reader.credentials.want(detected.key);
            reader.credentials.want(detected.url);
            if reader.host.variable(detected.key).is_some() || is_third_party(reader.host, detected)
            {
                add_detected(reader, detected);
            }
        }
        return agents::add_those_on_path(reader);
    }
    for name in names {
        let at = at.named(name)?;
        let kind = at.kind(&[APIS.map(Api::kind), AGENTS.map(AgentKind::as_str)].concat())?;
        if let Some(api) = APIS.into_iter().find(|api| api.kind() == kind) {
            read_api(reader, &at, name, api)?;
        } else if let Some(agent) = AGENTS.into_iter().find(|agent| agent.as_str() == kind) {
            agents::read(reader, &at, name, agent)?;
        }
    }
    Ok(())
}

/// Refuses a name that is no provider's. With no `[providers]`, one that rota would detect may be
/// named although its key is not set, since a missing credential is no fault in the file.
pub fn check_named(reader: &mut Reader, at: &Setting, name: &str) -> Result<()> {
    let providers = &reader.setup.settings.providers;
    let none_configured = providers.values().all(|provider| provider.found_in.is_some());
    if none_configured && !providers.contains_key(name) {
        if let Some(detected) = DETECTED.iter().find(|detected| detected.name == name) {
            add_detected(reader, detected);
        } else if let Some(known) = KNOWN_AGENTS.iter().find(|known| known.name == name) {
            agents::add_known(reader, known)?;
        }
    }
    at.check_known(name, "provider", &Vec::from_iter(reader.setup.settings.providers.keys()))
}

/// The provider to use when none is named, if one stands out.
pub fn obvious_provider(reader: &Reader) -> Option<String> {
    let providers = &reader.setup.settings.providers;
    let found = |name: &&str| providers.get(*name).is_some_and(|it| it.found_in.is_some());
    let only = providers.keys().next().filter(|_| providers.len() == 1).map(String::as_str);
    let mut names = DETECTED.iter().map(|it| it.name).chain(KNOWN_AGENTS.iter().map(|it| it.name));
    only.or(names.find(found)).map(str::to_owned)
}

/// The model of a provider to use when none is named, if one stands out.
pub fn obvious_model(reader: &Reader, name: &str) -> Option<String> {
    let provider = reader.setup.settings.providers.get(name)?;
    if provider.agent_kind().is_some() && provider.models.is_empty() {
        return Some(AGENTS_CHOICE.into());
    }
    if provider.found_in.is_none() {
        return provider.models.keys().next().filter(|_| provider.models.len() == 1).cloned();
    }
    let detected =
        DETECTED.iter().find(|it| it.name == name && !is_third_party(reader.host, it))?;
    Some(detected.model.to_owned())
}

fn read_api(reader: &mut Reader, at: &Setting, name: &str, api: Api) -> Result<()> {
    let table: ApiTable = file::decode(at, &["kind"], TextMode::Literal, &mut reader.credentials)?;
    let base_url = table.base_url.map_or_else(|| api.default_base_url().into(), |url| url.0);
    let endpoint =
        Endpoint { name: name.into(), api, base_url, api_key: table.api_key.map(|key| key.0) };
    let model = match reader.missing_credential(&format!("provider {name}"), &at.path) {
        Some(why) => Arc::new(Unusable(why)),
        None => connect(reader.http.clone(), endpoint).map_err(|fault| at.adapter_fault(&fault))?,
    };
    let models = models(at, table.models)?;
    add(reader, name, Provider { kind: api.kind().into(), models, found_in: None }, model);
    Ok(())
}

/// Whether `OPENAI_BASE_URL` points to another maker's server. Those have their own models, may
/// need no key, and often speak only the older API.
fn is_third_party(host: &Host, detected: &DetectedProvider) -> bool {
    let url = host.variable(detected.url).map(|url| url.trim_end_matches('/'));
    detected.api == Api::OpenaiResponses
        && url.is_some_and(|url| url != detected.api.default_base_url())
}

fn add_detected(reader: &mut Reader, detected: &DetectedProvider) {
    let &DetectedProvider { name, key, url, .. } = detected;
    let (host, path) = (reader.host, ["providers", name]);
    let is_third_party = is_third_party(host, detected);
    let api = if is_third_party { Api::OpenaiChat } else { detected.api };
    let keyless = is_third_party && host.variable(key).is_none();
    let endpoint = Endpoint {
        name: name.to_owned(),
        api,
        base_url: host.variable(url).unwrap_or(api.default_base_url()).to_owned(),
        api_key: (!keyless).then(|| reader.credentials.variable(&path, key)),
    };
    let model = match reader.missing_credential(&format!("provider {name}"), &path) {
        Some(why) => Arc::new(Unusable(why)),
        None => connect(reader.http.clone(), endpoint).unwrap_or_else(|fault| {
            let fault = fault.replacen("base_url", url, 1).replacen("api_key", key, 1);
            Arc::new(Unusable(reader.report(format!("provider {name} cannot be used: {fault}"))))
        }),
    };
    let found_in = Some(if keyless { url } else { key }.to_owned());
    let provider = Provider { kind: api.kind().into(), models: BTreeMap::new(), found_in };
    add(reader, name, provider, model);
}

fn add(reader: &mut Reader, name: &str, provider: Provider, model: Arc<dyn Model>) {
    reader.setup.settings.providers.insert(name.to_owned(), provider);
    reader.setup.models.insert(name.to_owned(), model);
}

pub fn models(
    provider: &Setting,
    tables: BTreeMap<String, ModelTable>,
) -> Result<BTreeMap<String, ModelInfo>> {
    let info = |(name, table): (String, ModelTable)| {
        let known = prices::known(&name);
        let known_efforts = known.iter().flat_map(|known| known.efforts).map(ToString::to_string);
        let info = ModelInfo {
            price: price(&provider.at("models").at(&name), &table)?,
            efforts: Some(table.efforts.unwrap_or(known_efforts.collect())),
            service_tiers: Some(table.service_tiers),
            max_output_tokens: table.max_output_tokens,
            context_tokens: table.context_tokens,
        };
        Ok((name, info))
    };
    tables.into_iter().map(info).collect()
}

fn price(at: &Setting, table: &ModelTable) -> Result<Option<Price>> {
    let (cached, write) = (table.cached_input_usd_per_mtok, table.cache_write_usd_per_mtok);
    match (table.input_usd_per_mtok, table.output_usd_per_mtok) {
        (Some(Dollars(input)), Some(Dollars(output))) => Ok(Some(Price {
            input,
            cached_input: cached.map_or(input, |it| it.0),
            // Providers that charge for cache writes charge a quarter more than for input.
            cache_write: write.map_or(input + Usd::from_nanos(input.nanos() / 4), |it| it.0),
            output,
        })),
        (None, None) if cached.or(write).is_none() => Ok(None),
        _ => Err(at.fault("a price needs both input_usd_per_mtok and output_usd_per_mtok")),
    }
}
