//! `[providers]` and their models, or else the providers that the usual variables point to.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use rota_agent::model::{Api, Endpoint, connect};
use rota_api::Result;
use rota_core::coding::{AGENTS_CHOICE, AgentKind};
use rota_core::money::{Price, Usd};
use rota_core::ports::{Completion, ListedModel, Model, ModelFault, ModelFaultKind, ModelRequest};
use rota_core::prices;
use rota_core::settings::{ModelInfo, Provider};

use super::Reader;
use super::agents::KNOWN;
use super::setting::Setting;

#[derive(Clone, Copy)]
enum Kind {
    Api(Api),
    Agent(AgentKind),
}

impl Kind {
    const ALL: [Self; 6] = [
        Self::Api(Api::OpenaiChat),
        Self::Api(Api::OpenaiResponses),
        Self::Api(Api::Anthropic),
        Self::Agent(AgentKind::Codex),
        Self::Agent(AgentKind::ClaudeCode),
        Self::Agent(AgentKind::Acp),
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Api(api) => api.kind(),
            Self::Agent(kind) => kind.as_str(),
        }
    }
}

pub const KEY_VARIABLES: [&str; 4] = [USUAL[0].key, USUAL[0].url, USUAL[1].key, USUAL[1].url];

/// A provider that needs no configuration.
struct Usual {
    name: &'static str,
    key: &'static str,
    url: &'static str,
    api: Api,
    model: &'static str,
}

/// The first that is found is the default.
const USUAL: [Usual; 2] = [
    Usual {
        name: "anthropic",
        key: "ANTHROPIC_API_KEY",
        url: "ANTHROPIC_BASE_URL",
        api: Api::Anthropic,
        model: prices::DEFAULT_ANTHROPIC,
    },
    Usual {
        name: "openai",
        key: "OPENAI_API_KEY",
        url: "OPENAI_BASE_URL",
        api: Api::OpenaiResponses,
        model: prices::DEFAULT_OPENAI,
    },
];

impl Reader<'_> {
    pub(super) fn providers(&mut self, root: &Setting) -> Result<()> {
        let tables = root.named("providers")?;
        for (name, table) in &tables {
            self.provider(name, table)?;
        }
        if tables.is_empty() {
            for usual in &USUAL {
                self.credentials.want(usual.key);
                self.credentials.want(usual.url);
                if self.host.variable(usual.key).is_some() || self.is_imitated(usual) {
                    self.usual_provider(usual);
                }
            }
            self.agents_on_path()?;
        }
        Ok(())
    }

    /// The provider that a setting names. With no `[providers]`, a usual one may be named although
    /// its key is not set, since a missing credential is no fault in the file.
    pub(super) fn provider_named(&mut self, setting: &Setting) -> Result<String> {
        let name = setting.text()?;
        let providers = &self.setup.settings.providers;
        let none_configured = providers.values().all(|provider| provider.found_in.is_some());
        if none_configured && !providers.contains_key(name) {
            if let Some(usual) = USUAL.iter().find(|usual| usual.name == name) {
                self.usual_provider(usual);
            } else if let Some(known) = KNOWN.iter().find(|known| known.name == name) {
                self.known_agent(known)?;
            }
        }
        setting.reference("provider", self.setup.settings.providers.keys().map(String::as_str))
    }

    /// The provider to use when none is named, if one stands out.
    pub(super) fn obvious_provider(&self) -> Option<String> {
        let providers = &self.setup.settings.providers;
        let found = |name: &&str| providers.get(*name).is_some_and(|it| it.found_in.is_some());
        let only = providers.keys().next().filter(|_| providers.len() == 1).map(String::as_str);
        let mut usual = USUAL.iter().map(|it| it.name).chain(KNOWN.iter().map(|it| it.name));
        only.or(usual.find(found)).map(str::to_owned)
    }

    /// The model of a provider to use when none is named, if one stands out.
    pub(super) fn obvious_model(&self, name: &str) -> Option<String> {
        let provider = self.setup.settings.providers.get(name)?;
        if provider.agent_kind().is_some() && provider.models.is_empty() {
            return Some(AGENTS_CHOICE.into());
        }
        if provider.found_in.is_none() {
            return provider.models.keys().next().filter(|_| provider.models.len() == 1).cloned();
        }
        let usual = USUAL.iter().find(|usual| usual.name == name && !self.is_imitated(usual))?;
        Some(usual.model.to_owned())
    }

    fn provider(&mut self, name: &str, table: &Setting) -> Result<()> {
        let api = match table.kind(&Kind::ALL, Kind::name)? {
            Kind::Api(api) => api,
            Kind::Agent(kind) => return self.agent(name, kind, table),
        };
        table.only(&["kind", "base_url", "api_key", "models"])?;
        let base_url = table.read("base_url", |url| self.credentials.text(url))?;
        let base_url = base_url.unwrap_or_else(|| api.default_base_url().to_owned());
        let api_key = table.read("api_key", |key| self.credentials.secret(key))?;
        let model = match self.out_of_use(&format!("provider {name}")) {
            Some(why) => Arc::new(OutOfUse(why)),
            None => {
                connect(self.http.clone(), Endpoint { name: name.into(), api, base_url, api_key })
                    .map_err(|fault| table.adapter_fault(&fault))?
            }
        };
        let models = models(table)?;
        self.add_provider(
            name,
            Provider { kind: api.kind().into(), models, found_in: None },
            model,
        );
        Ok(())
    }

    /// Whether `OPENAI_BASE_URL` points to another maker's server. Those have their own models,
    /// may need no key, and often speak only the older API.
    fn is_imitated(&self, usual: &Usual) -> bool {
        let url = self.host.variable(usual.url).map(|url| url.trim_end_matches('/'));
        usual.api == Api::OpenaiResponses
            && url.is_some_and(|url| url != usual.api.default_base_url())
    }

    fn usual_provider(&mut self, usual: &Usual) {
        let &Usual { name, key, url, .. } = usual;
        let imitated = self.is_imitated(usual);
        let api = if imitated { Api::OpenaiChat } else { usual.api };
        let keyless = imitated && self.host.variable(key).is_none();
        let endpoint = Endpoint {
            name: name.to_owned(),
            api,
            base_url: self.host.variable(url).unwrap_or(api.default_base_url()).to_owned(),
            api_key: (!keyless).then(|| self.credentials.variable(key)),
        };
        let model = match self.out_of_use(&format!("provider {name}")) {
            Some(why) => Arc::new(OutOfUse(why)),
            None => connect(self.http.clone(), endpoint).unwrap_or_else(|fault| {
                let fault = fault.replacen("base_url", url, 1).replacen("api_key", key, 1);
                Arc::new(OutOfUse(self.report(format!("provider {name} cannot be used: {fault}"))))
            }),
        };
        let found_in = Some(if keyless { url } else { key }.to_owned());
        let provider = Provider { kind: api.kind().into(), models: BTreeMap::new(), found_in };
        self.add_provider(name, provider, model);
    }

    fn add_provider(&mut self, name: &str, provider: Provider, model: Arc<dyn Model>) {
        self.setup.settings.providers.insert(name.to_owned(), provider);
        self.setup.models.insert(name.to_owned(), model);
    }
}

pub(super) fn models(provider: &Setting) -> Result<BTreeMap<String, ModelInfo>> {
    let tables = provider.read("models", Setting::entries)?.unwrap_or_default();
    tables.iter().map(|(name, table)| Ok(((*name).to_owned(), model_info(name, table)?))).collect()
}

fn model_info(name: &str, table: &Setting) -> Result<ModelInfo> {
    table.only(&[
        "efforts",
        "service_tiers",
        "max_output_tokens",
        "context_tokens",
        "input_usd_per_mtok",
        "output_usd_per_mtok",
        "cached_input_usd_per_mtok",
        "cache_write_usd_per_mtok",
    ])?;
    let known = prices::known(name);
    let known_efforts = known.iter().flat_map(|known| known.efforts).map(ToString::to_string);
    let efforts = table.read("efforts", Setting::texts)?.unwrap_or(known_efforts.collect());
    Ok(ModelInfo {
        efforts: Some(efforts),
        service_tiers: Some(table.read("service_tiers", Setting::texts)?.unwrap_or_default()),
        max_output_tokens: table.read("max_output_tokens", Setting::positive)?,
        context_tokens: table.read("context_tokens", Setting::positive)?,
        price: price(table)?,
    })
}

fn price(table: &Setting) -> Result<Option<Price>> {
    let usd = |key| table.read(key, Setting::usd);
    let (cached, write) = (usd("cached_input_usd_per_mtok")?, usd("cache_write_usd_per_mtok")?);
    match (usd("input_usd_per_mtok")?, usd("output_usd_per_mtok")?) {
        (Some(input), Some(output)) => Ok(Some(Price {
            input,
            cached_input: cached.unwrap_or(input),
            // Providers that charge for cache writes charge a quarter more than for input.
            cache_write: write.unwrap_or(input + Usd::from_nanos(input.nanos() / 4)),
            output,
        })),
        (None, None) if cached.or(write).is_none() => Ok(None),
        _ => Err(table.fault("a price needs both input_usd_per_mtok and output_usd_per_mtok")),
    }
}

/// Stands in for a provider that lacks a credential, and says which.
struct OutOfUse(String);

impl OutOfUse {
    fn fault(&self) -> ModelFault {
        ModelFault { kind: ModelFaultKind::Auth, message: self.0.clone(), retry_after: None }
    }
}

#[async_trait]
impl Model for OutOfUse {
    async fn complete(&self, _: ModelRequest<'_>) -> Result<Completion, ModelFault> {
        Err(self.fault())
    }

    async fn list_models(&self) -> Result<Vec<ListedModel>, ModelFault> {
        Err(self.fault())
    }
}
