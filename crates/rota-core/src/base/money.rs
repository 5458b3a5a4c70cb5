//! Amounts of money, and what tokens cost.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, Sub};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const NANOS_PER_DOLLAR: f64 = 1e9;

/// US dollars, exact to a billionth. JSON and TOML show it as a number of dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "f64", inline, description = "")]
pub struct Usd(i64);

impl Usd {
    pub const ZERO: Self = Self(0);

    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    pub const fn nanos(self) -> i64 {
        self.0
    }

    /// `None` unless the amount is from zero to a million dollars, which survives JSON exactly.
    pub fn from_dollars(dollars: f64) -> Option<Self> {
        (0.0..=1e6).contains(&dollars).then(|| Self((dollars * NANOS_PER_DOLLAR).round() as i64))
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / NANOS_PER_DOLLAR
    }

    /// The cost of `tokens` where this is the price of a million, rounded up.
    fn per_million(self, tokens: u64) -> Self {
        let nanos = (u128::from(self.0.unsigned_abs()) * u128::from(tokens)).div_ceil(1_000_000);
        Self(i64::try_from(nanos).unwrap_or(i64::MAX))
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for Usd {
    /// Cents, or four places where cents would hide most of the amount.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole_cents = self.0 % 10_000_000 == 0;
        let places = if whole_cents || self.dollars() >= 1.0 { 2 } else { 4 };
        write!(f, "${:.places$}", self.dollars())
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.dollars())
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_dollars(f64::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("expected dollars, from 0 to 1000000"))
    }
}

/// What a million tokens of each kind cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Price {
    pub input: Usd,
    pub cached_input: Usd,
    pub cache_write: Usd,
    pub output: Usd,
}

impl Price {
    /// A price under which caching changes nothing.
    pub fn flat(input: Usd, output: Usd) -> Self {
        Self { input, cached_input: input, cache_write: input, output }
    }

    pub fn of(&self, tokens: Tokens) -> Usd {
        let plain = tokens.input.saturating_sub(tokens.cached).saturating_sub(tokens.cache_write);
        self.input.per_million(plain)
            + self.cached_input.per_million(tokens.cached)
            + self.cache_write.per_million(tokens.cache_write)
            + self.output.per_million(tokens.output)
    }

    /// The most that a call of this size can cost, however it is cached.
    pub fn at_most(&self, input: u64, output: u64) -> Usd {
        self.input.max(self.cache_write).per_million(input) + self.output.per_million(output)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// All input, including `cached` and `cache_write`.
    pub input: u64,
    pub cached: u64,
    pub cache_write: u64,
    /// All output, including reasoning.
    pub output: u64,
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            cached: self.cached.saturating_add(other.cached),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            output: self.output.saturating_add(other.output),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usd(dollars: f64) -> Usd {
        Usd::from_dollars(dollars).unwrap()
    }

    #[test]
    fn each_kind_of_token_has_its_own_price() {
        let price = Price {
            input: usd(2.0),
            cached_input: usd(0.2),
            cache_write: usd(4.0),
            output: usd(10.0),
        };
        let tokens =
            Tokens { input: 1_000_000, cached: 500_000, cache_write: 250_000, output: 1000 };
        assert_eq!(price.of(tokens), usd(0.5 + 0.1 + 1.0 + 0.01));
        assert_eq!(price.at_most(1_000_000, 1000), usd(4.01));
    }

    #[test]
    fn small_amounts_keep_their_digits() {
        assert_eq!(usd(0.0123).to_string(), "$0.0123");
        assert_eq!(usd(0.5).to_string(), "$0.50");
        assert_eq!(usd(12.3456).to_string(), "$12.35");
    }

    #[test]
    fn impossible_amounts_are_refused() {
        for dollars in [-0.01, f64::NAN, f64::INFINITY, 1e7] {
            assert_eq!(Usd::from_dollars(dollars), None);
        }
    }
}
