//! `[budget]`.

use rota_api::Result;
use rota_core::budget::{Budget, Grant};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::file::{Day, Dollars, Setting};

/// Hard limits on what all plans together may spend.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BudgetTable {
    /// The most that all plans together may spend in a day.
    day_usd: Option<Dollars>,
    /// The allowance for each month.
    month_usd: Option<Dollars>,
    /// Extra credit, each with `usd`, `starts` and `expires`.
    grants: Vec<GrantTable>,
}

/// One grant.
#[derive(Deserialize, JsonSchema)]
struct GrantTable {
    /// Its amount.
    usd: Dollars,
    /// Its first day.
    starts: Day,
    /// Its last day.
    expires: Day,
}

impl BudgetTable {
    pub fn read(&self, at: &Setting) -> Result<Budget> {
        if let Some(index) = self.grants.iter().position(|it| it.expires.0 < it.starts.0) {
            return Err(at
                .at("grants")
                .item(index)
                .at("expires")
                .fault("must not be before starts"));
        }
        let grant =
            |it: &GrantTable| Grant { usd: it.usd.0, starts: it.starts.0, expires: it.expires.0 };
        Ok(Budget {
            day_usd: self.day_usd.map(|it| it.0),
            month_usd: self.month_usd.map(|it| it.0),
            grants: self.grants.iter().map(grant).collect(),
        })
    }
}
