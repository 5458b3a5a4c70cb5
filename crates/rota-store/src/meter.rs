//! What this process has committed since it started. It is counted in memory, so it costs no write.

use std::collections::BTreeMap;
use std::time::Duration;

use rota_core::base::{Tokens, Usd};
use rota_core::run::{DeliveryStatus, Status};

/// The upper bounds of [`Meter::lags`], in seconds.
pub const LAG_BOUNDS: [f64; 10] = [0.01, 0.05, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 3600.0];

/// Something that is counted if its command commits.
#[derive(Debug)]
pub(crate) enum Metered {
    /// The lag counts from when the run might have started, so that jitter is no lag.
    Started {
        lag: Duration,
    },
    Ended(Status),
    Spent {
        model: String,
        tokens: Tokens,
        cost: Usd,
    },
    Attempted(DeliveryStatus),
}

#[derive(Clone, Debug, Default)]
pub struct Meter {
    pub started: u64,
    /// How many runs started within each of [`LAG_BOUNDS`].
    pub lags: [u64; LAG_BOUNDS.len()],
    pub total_lag: Duration,
    pub ended: BTreeMap<Status, u64>,
    /// By `provider/model`.
    pub spent: BTreeMap<String, Spent>,
    /// By the status in which each attempt left its delivery.
    pub attempts: BTreeMap<DeliveryStatus, u64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    pub calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost: Usd,
}

impl Meter {
    pub(crate) fn add(&mut self, metered: Metered) {
        match metered {
            Metered::Started { lag } => {
                self.started += 1;
                self.total_lag = self.total_lag.saturating_add(lag);
                for (count, bound) in self.lags.iter_mut().zip(LAG_BOUNDS) {
                    *count += u64::from(lag.as_secs_f64() <= bound);
                }
            }
            Metered::Ended(status) => *self.ended.entry(status).or_default() += 1,
            Metered::Spent { model, tokens, cost } => {
                let spent = self.spent.entry(model).or_default();
                spent.calls += 1;
                spent.input_tokens = spent.input_tokens.saturating_add(tokens.input);
                spent.output_tokens = spent.output_tokens.saturating_add(tokens.output);
                spent.cost = spent.cost + cost;
            }
            Metered::Attempted(status) => *self.attempts.entry(status).or_default() += 1,
        }
    }
}
