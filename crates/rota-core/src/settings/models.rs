//! What is known of each model: from the configuration, and else from rota's own table.

use std::collections::BTreeMap;

use super::Settings;
use crate::base::{Price, Usd};
use crate::budget::prices;
use crate::plan::ModelChoice;
use crate::ports::{AgentKind, ModelInfo};

/// The most output that is asked of a model unless the configuration says otherwise. Reservations
/// grow with it, so a large model's own maximum would stall every small cap.
const AMPLE_OUTPUT_TOKENS: u32 = 16_384;

/// How much to ask of a model that can write `most`. Some servers refuse a request whose input and
/// output together could pass the context.
pub fn ample_output(most: u32, context_tokens: Option<u32>) -> u32 {
    most.min(AMPLE_OUTPUT_TOKENS).min(context_tokens.unwrap_or(u32::MAX) / 4).max(1)
}

#[derive(Clone, Debug, Default)]
pub struct Provider {
    pub kind: String,
    /// When none is configured, the engine fills this in by asking the provider.
    pub models: BTreeMap<String, ModelInfo>,
    /// The variable that it was taken from (`PATH`, for a coding agent), if it is not in the configuration.
    pub found_in: Option<String>,
}

impl Provider {
    /// `None` for a model API.
    pub fn agent_kind(&self) -> Option<AgentKind> {
        self.kind.parse().ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ModelSizes {
    pub max_output_tokens: u32,
    pub context_tokens: u32,
}

impl Settings {
    /// The configuration's word first, then what rota knows of the model, then modest defaults.
    pub fn sizes(&self, choice: &ModelChoice) -> ModelSizes {
        let (info, known) = (self.model_info(choice), prices::known(&choice.model));
        let context =
            info.and_then(|info| info.context_tokens).or(known.map(|known| known.context_tokens));
        let most = known.map_or(4096, |known| known.max_output_tokens);
        let configured = info.and_then(|info| info.max_output_tokens);
        let max_output_tokens = configured.unwrap_or(ample_output(most, context));
        ModelSizes { max_output_tokens, context_tokens: context.unwrap_or(128_000) }
    }

    /// Whether the model is configured or well known.
    pub fn knows(&self, choice: &ModelChoice) -> bool {
        self.model_info(choice).is_some() || prices::known(&choice.model).is_some()
    }

    /// The price of a call with this much input. An unknown price is not zero.
    pub fn price(&self, choice: &ModelChoice, input_tokens: u64) -> Option<Price> {
        self.model_info(choice).and_then(|info| info.price).or_else(|| {
            prices::known(&choice.model)?.price_at(choice.service_tier.as_deref(), input_tokens)
        })
    }

    /// The price of a call that `tier` served. A tier of unknown price costs what was asked for.
    pub fn price_served(
        &self,
        choice: &ModelChoice,
        tier: Option<&str>,
        input_tokens: u64,
    ) -> Option<Price> {
        let (price, asked) = (self.price(choice, input_tokens)?, choice.service_tier.as_deref());
        let served = prices::known(&choice.model).zip(tier);
        Some(served.and_then(|(known, tier)| known.reprice(price, asked, tier)).unwrap_or(price))
    }

    /// The most that a call can cost, on any tier that may serve it. A request that names none
    /// gets its account's default, which can be `priority`.
    pub fn most_cost(&self, choice: &ModelChoice, input: u64, output: u64) -> Option<Usd> {
        let is_open = matches!(choice.service_tier.as_deref(), None | Some("auto"));
        let tiers = [None, Some("default"), is_open.then_some("priority")];
        let prices = tiers.into_iter().filter_map(|tier| self.price_served(choice, tier, input));
        prices.map(|price| price.at_most(input, output)).max()
    }

    /// Whether what a model costs can be counted against a cap.
    pub fn knows_cost(&self, choice: &ModelChoice) -> bool {
        self.agent_kind(&choice.provider).is_some_and(AgentKind::reports_cost)
            || self.price(choice, 0).is_some()
    }

    pub fn agent_kind(&self, provider: &str) -> Option<AgentKind> {
        self.providers.get(provider)?.agent_kind()
    }

    fn model_info(&self, choice: &ModelChoice) -> Option<&ModelInfo> {
        self.providers.get(&choice.provider)?.models.get(&choice.model)
    }
}
