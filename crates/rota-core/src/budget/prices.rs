//! What well-known models cost and take. The configuration overrides all of it.
//!
//! A cache write is priced at the provider's default lifetime, the only one that rota asks for.

mod table;

use self::table::MODELS;
use crate::base::{Price, Usd};

/// For a user who has only an OpenAI key, through `openai-responses`.
pub const DEFAULT_OPENAI: &str = "gpt-6.2-sol";
/// For a user who has only an Anthropic key.
pub const DEFAULT_ANTHROPIC: &str = "claude-sonnet-5-5";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownModel {
    /// At the standard tier and for short input. Reserve and charge by [`Self::price_at`].
    pub price: Price,
    /// The most input that it takes.
    pub context_tokens: u32,
    pub max_output_tokens: u32,
    pub efforts: &'static [&'static str],
    /// Service tiers whose price is not the standard one, each with its percentage of that.
    tiers: &'static [(&'static str, i64)],
    /// The same for regions.
    regions: &'static [(&'static str, i64)],
    long_input: Option<Surcharge>,
}

/// Percentages of the price that hold for the whole of a call with over `above` tokens of input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Surcharge {
    above: u64,
    input: i64,
    output: i64,
}

impl KnownModel {
    /// The price of a call with this much input, or `None` if the tier's price is unknown.
    pub fn price_at(&self, tier: Option<&str>, input_tokens: u64) -> Option<Price> {
        let percent = self.percent_at(tier)?;
        let price = scaled(self.price, (percent, percent), 100);
        Some(match self.long_input {
            Some(long) if input_tokens > long.above => {
                scaled(price, (long.input, long.output), 100)
            }
            _ => price,
        })
    }

    /// `price`, which is that of the tier `asked`, for a call that another tier served.
    pub fn reprice(&self, price: Price, asked: Option<&str>, served: &str) -> Option<Price> {
        let (asked, served) = (self.percent_at(asked)?, self.percent_at(Some(served))?);
        Some(scaled(price, (served, served), asked))
    }

    /// `price`, for a call that was served in `region`.
    pub fn in_region(&self, price: Price, region: Option<&str>) -> Price {
        let found = self.regions.iter().find(|(name, _)| Some(*name) == region);
        found.map_or(price, |&(_, percent)| scaled(price, (percent, percent), 100))
    }

    pub fn dearest_region(&self) -> Option<&'static str> {
        self.regions.iter().max_by_key(|(_, percent)| percent).map(|(name, _)| *name)
    }

    fn percent_at(&self, tier: Option<&str>) -> Option<i64> {
        match tier {
            None | Some("auto" | "default" | "standard" | "standard_only") => Some(100),
            Some(tier) => {
                let tier = if tier == "fast" { "priority" } else { tier };
                Some(self.tiers.iter().find(|(name, _)| *name == tier)?.1)
            }
        }
    }
}

/// Multiplies the prices of input and of output by their own numerators over one denominator.
fn scaled(price: Price, (input, output): (i64, i64), over: i64) -> Price {
    let scale = |amount: Usd, times| Usd::from_nanos(amount.nanos().saturating_mul(times) / over);
    Price {
        input: scale(price.input, input),
        cached_input: scale(price.cached_input, input),
        cache_write: scale(price.cache_write, input),
        output: scale(price.output, output),
    }
}

/// Looks a model up by its name, or by that of a dated snapshot.
pub fn known(model: &str) -> Option<KnownModel> {
    let exact = MODELS.iter().find(|(name, _)| *name == model);
    let undated = || MODELS.iter().find(|(name, _)| model.strip_prefix(name).is_some_and(is_date));
    exact.or_else(undated).map(|(_, known)| *known)
}

fn is_date(suffix: &str) -> bool {
    let shape = suffix.replace(|c: char| c.is_ascii_digit(), "0");
    matches!(shape.as_str(), "-0000-00-00" | "-00000000")
}

/// Dollars for a million tokens are in the order input, cached input, cache write, output.
const fn row(
    [input, cached_input, cache_write, output]: [f64; 4],
    context_tokens: u32,
    max_output_tokens: u32,
    efforts: &'static [&'static str],
    long_input: Option<Surcharge>,
    tiers: &'static [(&'static str, i64)],
    regions: &'static [(&'static str, i64)],
) -> KnownModel {
    let price = Price {
        input: usd(input),
        cached_input: usd(cached_input),
        cache_write: usd(cache_write),
        output: usd(output),
    };
    KnownModel { price, context_tokens, max_output_tokens, efforts, tiers, regions, long_input }
}

const fn usd(dollars: f64) -> Usd {
    Usd::from_nanos((dollars * 1e9).round() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_models_have_prices() {
        assert!(known(DEFAULT_OPENAI).is_some() && known(DEFAULT_ANTHROPIC).is_some());
    }

    #[test]
    fn a_dated_snapshot_costs_what_its_model_does() {
        assert_eq!(known("gpt-5.4-mini-2026-03-17").unwrap(), known("gpt-5.4-mini").unwrap());
        assert_eq!(known("claude-haiku-4-5-20251001").unwrap(), known("claude-haiku-4-5").unwrap());
    }

    #[test]
    fn a_relative_does_not_borrow_a_price() {
        for model in ["gpt-5.5-max", "claude-opus-5-9", "gpt-4o-", "gpt", "", "mistral-small"] {
            assert_eq!(known(model), None, "{model}");
        }
        for (dearer, model) in [("gpt-5.5-pro", "gpt-5.5"), ("gpt-4o-2024-05-13", "gpt-4o")] {
            assert!(known(dearer).unwrap().price.input > known(model).unwrap().price.input);
        }
    }

    #[test]
    fn tiers_and_long_input_change_the_price() {
        let price = |model, tier, input| {
            let price = known(model).unwrap().price_at(tier, input)?;
            Some((price.input.dollars(), price.output.dollars()))
        };
        assert_eq!(price("gpt-6-sol", None, 272_000), Some((2.0, 10.0)));
        assert_eq!(price("gpt-6-sol", Some("default"), 272_001), Some((4.0, 15.0)));
        assert_eq!(price("gpt-6-sol", Some("flex"), 1), Some((1.0, 5.0)));
        assert_eq!(price("gpt-6-sol", Some("fast"), 272_001), Some((8.0, 30.0)));
        assert_eq!(price("gpt-6-sol", Some("ultrafast"), 1), None);
        assert_eq!(price("claude-haiku-5-5", Some("auto"), 100_001), Some((0.5, 2.5)));
    }

    #[test]
    fn each_row_is_found_and_has_its_prices_in_the_right_columns() {
        for (name, model) in MODELS {
            assert_eq!(known(name), Some(*model), "{name}");
            let Price { input, cached_input, cache_write, output } = model.price;
            assert!([cached_input, input, cache_write, output].is_sorted(), "{name}");
        }
    }
}
