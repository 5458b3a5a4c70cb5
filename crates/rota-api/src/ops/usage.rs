use jiff::civil::Date;
use rota_core::money::Usd;

use super::data;
use crate::rest::Route;
use crate::rest::Verb::Get;
use crate::{Access, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] = &[declare::<ViewUsage>(), declare::<LiftDayLimit>()];

data! {
    #[derive(Default)]
    pub struct ViewUsage {
        /// Today and the days before it: from 1 to 366, and 30 by default.
        days: Option<u32>,
    }

    /// Lifts the instance's daily limit until its day ends.
    pub struct LiftDayLimit {}

    pub struct UsageReply {
        from: Date,
        today: Today,
        /// Null unless a monthly allowance or a grant is configured.
        credit: Option<CreditView>,
        total: UsageLine,
        /// The dearest first, and at most a hundred.
        by_plan: Vec<UsageLine>,
        by_model: Vec<UsageLine>,
        by_day: Vec<UsageLine>,
    }

    pub struct Today {
        day: Date,
        spent_usd: Usd,
        limit_usd: Option<Usd>,
        lifted: bool,
    }

    pub struct CreditView {
        month_usd: Option<Usd>,
        month_used_usd: Usd,
        /// From 0 to 1.
        month_used_share: Option<f64>,
        extra_left_usd: Usd,
        /// What is left of grants that expire within 30 days.
        expiring: Vec<Expiring>,
    }

    pub struct Expiring {
        usd: Usd,
        expires: Date,
    }

    #[derive(Default)]
    pub struct UsageLine {
        /// A plan's id, `provider/model` or a date.
        key: String,
        /// A plan's name.
        name: Option<String>,
        calls: u64,
        input_tokens: u64,
        output_tokens: u64,
        /// The cost of the calls that had a price.
        cost_usd: Usd,
        /// The part of that which was charged for calls whose provider gave no count.
        presumed_usd: Usd,
        unpriced_calls: u64,
    }
}

impl Operation for ViewUsage {
    type Reply = UsageReply;
    const INFO: Info = Info::read("ViewUsage", Access::READ_SETTINGS);
    const ROUTES: &[Route<Self>] = &[Route::new(Get, "/v1/usage", "view_usage", |given| Self {
        days: given.positive("days", "Today and those before; 30 by default", 366),
    })
    .about("Show cost by plan, model and day")];
}

impl Operation for LiftDayLimit {
    type Reply = UsageReply;
    const INFO: Info = Info::write("LiftDayLimit", Access::Owner);
}
