//! `[providers.NAME.models]`.

use std::collections::BTreeMap;

use rota_api::Result;
use rota_core::base::{Price, Usd};
use rota_core::budget::prices;
use rota_core::ports::ModelInfo;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::file::{Dollars, Setting};

/// One model.
#[derive(Deserialize, JsonSchema)]
pub struct ModelTable {
    /// The reasoning efforts that plans may choose.
    efforts: Option<Vec<String>>,
    /// The service tiers that plans may choose.
    service_tiers: Option<Vec<String>>,
    /// The longest reply; by default at most 16,384, and more after a reply is cut off.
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

/// The only models of a provider. Each takes no effort or tier unless its table or rota knows of one.
pub fn exclusive(
    provider: &Setting,
    tables: BTreeMap<String, ModelTable>,
) -> Result<BTreeMap<String, ModelInfo>> {
    let mut models = as_given(provider, tables)?;
    for (name, info) in &mut models {
        let known = prices::known(name).map_or(&[][..], |known| known.efforts);
        info.efforts.get_or_insert_with(|| known.iter().map(ToString::to_string).collect());
        info.service_tiers.get_or_insert_default();
    }
    Ok(models)
}

pub fn as_given(
    provider: &Setting,
    tables: BTreeMap<String, ModelTable>,
) -> Result<BTreeMap<String, ModelInfo>> {
    let info = |(name, table): (String, ModelTable)| {
        let price = price(&provider.at("models").at(&name), &table)?;
        let ModelTable { efforts, service_tiers, max_output_tokens, context_tokens, .. } = table;
        let output_limit = None;
        Ok((
            name,
            ModelInfo {
                efforts,
                service_tiers,
                max_output_tokens,
                output_limit,
                context_tokens,
                price,
            },
        ))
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
