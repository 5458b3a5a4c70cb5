//! Caps on spending, and prepaid credit.

mod caps;
mod credit;
pub mod prices;

pub use caps::*;
pub use credit::*;
use jiff::civil::Date;

use crate::base::Usd;

/// The instance's limits on spending. A monthly allowance or any grant makes it prepaid.
#[derive(Clone, Debug, Default)]
pub struct Budget {
    pub day_usd: Option<Usd>,
    pub month_usd: Option<Usd>,
    pub grants: Vec<Grant>,
}

impl Budget {
    pub fn is_prepaid(&self) -> bool {
        self.month_usd.is_some() || !self.grants.is_empty()
    }

    pub fn is_set(&self) -> bool {
        self.day_usd.is_some() || self.is_prepaid()
    }
}

/// Extra credit, usable from `starts` through `expires`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grant {
    pub usd: Usd,
    pub starts: Date,
    pub expires: Date,
}
