//! What well-known models cost and take, as of 2026-12-25. The configuration overrides all of it.
//!
//! The figures come from the table in the Python package `litellm` 1.114.2. The standard and
//! long-input prices agree with those in `genai-prices` 0.4.0. A cache write is priced at the
//! provider's default lifetime, the only one that rota asks for.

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
    // The one snapshot that costs more than its model.
    if model == "gpt-4o-2024-05-13" {
        return None;
    }
    let matches =
        |name| model.strip_prefix(name).is_some_and(|rest| rest.is_empty() || is_date(rest));
    MODELS.iter().find(|(name, _)| matches(*name)).map(|(_, known)| *known)
}

/// The name of every model that [`known`] knows, the newest of each maker first.
pub fn names() -> impl Iterator<Item = &'static str> {
    MODELS.iter().map(|(name, _)| *name)
}

fn is_date(suffix: &str) -> bool {
    let shape = suffix.replace(|c: char| c.is_ascii_digit(), "0");
    matches!(shape.as_str(), "-0000-00-00" | "-00000000")
}

const LOW_TO_HIGH: &[&str] = &["low", "medium", "high"];
const LOW_TO_MAX: &[&str] = &["low", "medium", "high", "xhigh", "max"];
const LOW_TO_MAX_BUT_XHIGH: &[&str] = &["low", "medium", "high", "max"];
const NONE_TO_MAX: &[&str] = &["none", "low", "medium", "high", "xhigh", "max"];
const NONE_TO_XHIGH: &[&str] = &["none", "low", "medium", "high", "xhigh"];

const FLEX: (&str, i64) = ("flex", 50);
const PRIORITY: (&str, i64) = ("priority", 200);

const FLAT: Option<Surcharge> = None;
const OVER_272K: Option<Surcharge> = Some(Surcharge { above: 272_000, input: 200, output: 150 });
const OVER_100K: Option<Surcharge> = Some(Surcharge { above: 100_000, input: 500, output: 500 });

/// Dollars for a million tokens are in the order input, cached input, cache write, output.
#[rustfmt::skip]
const MODELS: &[(&str, KnownModel)] = &[
    ("gpt-6.2-astra",     row([8.0,  0.4,   10.0,  40.0], 922_000,   128_000, LOW_TO_MAX,    OVER_272K, &[PRIORITY, ("ultrafast", 300)])),
    ("gpt-6.2-sol",       row([2.0,  0.1,   2.5,   10.0], 922_000,   128_000, LOW_TO_MAX,    OVER_272K, &[PRIORITY, ("ultrafast", 300)])),
    ("gpt-6.1-sol",       row([2.0,  0.1,   2.5,   10.0], 922_000,   128_000, LOW_TO_MAX,    OVER_272K, &[FLEX, PRIORITY, ("ultrafast", 600)])),
    ("gpt-6.1-terra",     row([1.0,  0.05,  1.25,  5.0],  922_000,   128_000, NONE_TO_MAX,   OVER_272K, &[FLEX, PRIORITY])),
    ("gpt-6-astra",       row([10.0, 1.0,   12.5,  50.0], 922_000,   128_000, LOW_TO_MAX,    OVER_272K, &[FLEX, PRIORITY, ("ultrafast", 600)])),
    ("gpt-6-sol",         row([2.0,  0.2,   2.5,   10.0], 922_000,   128_000, NONE_TO_MAX,   OVER_272K, &[FLEX, PRIORITY])),
    ("gpt-6-luna",        row([0.1,  0.01,  0.125, 0.5],  922_000,   128_000, NONE_TO_MAX,   OVER_272K, &[FLEX, PRIORITY])),
    ("gpt-5.6-sol",       row([5.0,  0.5,   6.25,  30.0], 922_000,   128_000, NONE_TO_XHIGH, OVER_272K, &[FLEX, PRIORITY])),
    ("gpt-5.6-terra",     row([2.0,  0.2,   2.5,   12.0], 922_000,   128_000, NONE_TO_XHIGH, OVER_272K, &[FLEX, PRIORITY])),
    ("gpt-5.6-luna",      row([0.2,  0.02,  0.25,  1.2],  922_000,   128_000, NONE_TO_XHIGH, OVER_272K, &[FLEX, PRIORITY])),
    ("gpt-5.5",           row([5.0,  0.5,   5.0,   30.0], 1_050_000, 128_000, NONE_TO_XHIGH, OVER_272K, &[FLEX, ("priority", 250)])),
    ("gpt-5.4",           row([2.5,  0.25,  2.5,   15.0], 1_050_000, 128_000, NONE_TO_XHIGH, OVER_272K, &[FLEX, PRIORITY])),
    ("gpt-5.4-mini",      row([0.75, 0.075, 0.75,  4.5],  272_000,   128_000, NONE_TO_XHIGH, FLAT, &[FLEX, PRIORITY])),
    ("gpt-5.4-nano",      row([0.2,  0.02,  0.2,   1.25], 272_000,   128_000, NONE_TO_XHIGH, FLAT, &[FLEX])),
    ("gpt-5.2",           row([1.75, 0.175, 1.75,  14.0], 272_000,   128_000, NONE_TO_XHIGH, FLAT, &[FLEX, PRIORITY])),
    ("gpt-4.1",           row([2.0,  0.5,   2.0,   8.0],  1_047_576, 32_768,  &[], FLAT, &[("priority", 175)])),
    ("gpt-4.1-mini",      row([0.4,  0.1,   0.4,   1.6],  1_047_576, 32_768,  &[], FLAT, &[("priority", 175)])),
    ("gpt-4o",            row([2.5,  1.25,  2.5,   10.0], 128_000,   16_384,  &[], FLAT, &[("priority", 170)])),
    ("gpt-4o-mini",       row([0.15, 0.075, 0.15,  0.6],  128_000,   16_384,  &[], FLAT, &[("priority", 167)])),
    ("claude-fable-5-2",  row([8.0,  0.2,   10.0,  40.0], 1_000_000, 128_000, LOW_TO_MAX, FLAT, &[])),
    ("claude-opus-5-5",   row([4.0,  0.2,   5.0,   20.0], 1_000_000, 128_000, LOW_TO_MAX, FLAT, &[])),
    ("claude-sonnet-5-5", row([2.0,  0.1,   2.5,   10.0], 1_000_000, 128_000, LOW_TO_MAX, FLAT, &[])),
    ("claude-haiku-5-5",  row([0.1,  0.01,  0.125, 0.5],  1_000_000, 128_000, LOW_TO_MAX, OVER_100K, &[])),
    ("claude-fable-5-1",  row([10.0, 0.25,  12.5,  50.0], 1_000_000, 128_000, LOW_TO_MAX, FLAT, &[])),
    ("claude-fable-5",    row([10.0, 1.0,   12.5,  50.0], 1_000_000, 128_000, LOW_TO_MAX, FLAT, &[])),
    ("claude-opus-5",     row([5.0,  0.5,   6.25,  25.0], 1_000_000, 128_000, LOW_TO_MAX, FLAT, &[])),
    ("claude-sonnet-5",   row([2.0,  0.2,   2.5,   10.0], 1_000_000, 128_000, LOW_TO_MAX, FLAT, &[])),
    ("claude-opus-4-8",   row([5.0,  0.5,   6.25,  25.0], 1_000_000, 128_000, LOW_TO_MAX, FLAT, &[])),
    ("claude-opus-4-7",   row([5.0,  0.5,   6.25,  25.0], 1_000_000, 128_000, LOW_TO_MAX, FLAT, &[])),
    ("claude-opus-4-6",   row([5.0,  0.5,   6.25,  25.0], 1_000_000, 128_000, LOW_TO_MAX_BUT_XHIGH, FLAT, &[])),
    ("claude-sonnet-4-6", row([3.0,  0.3,   3.75,  15.0], 1_000_000, 128_000, LOW_TO_MAX_BUT_XHIGH, FLAT, &[])),
    ("claude-opus-4-5",   row([5.0,  0.5,   6.25,  25.0], 200_000,   64_000,  LOW_TO_HIGH, FLAT, &[])),
    ("claude-haiku-4-5",  row([1.0,  0.1,   1.25,  5.0],  200_000,   64_000,  &[], FLAT, &[])),
];

const fn row(
    [input, cached_input, cache_write, output]: [f64; 4],
    context_tokens: u32,
    max_output_tokens: u32,
    efforts: &'static [&'static str],
    long_input: Option<Surcharge>,
    tiers: &'static [(&'static str, i64)],
) -> KnownModel {
    let price = Price {
        input: usd(input),
        cached_input: usd(cached_input),
        cache_write: usd(cache_write),
        output: usd(output),
    };
    KnownModel { price, context_tokens, max_output_tokens, efforts, tiers, long_input }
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
        for model in ["gpt-5.5-pro", "claude-opus-5-9", "gpt-4o-2024-05-13", "gpt-4o-", "gpt", ""] {
            assert_eq!(known(model), None, "{model}");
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
