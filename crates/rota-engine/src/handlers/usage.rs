//! What has been spent, and what is left.

use jiff::ToSpan;
use jiff::civil::Date;
use rota_api::ops::{CreditView, Expiring, LiftDayLimit, Today, UsageLine, UsageReply, ViewUsage};
use rota_api::{Error, Result};
use rota_core::base::Usd;
use rota_core::budget::Budget;
use rota_store::{INSTANCE, Spending, SpendingBy, Tx};

use super::{Audit, Handlers, RequestContext};

const MOST_DAYS: u32 = 366;
const MOST_LINES: usize = 100;

pub(super) fn register(handlers: &mut Handlers) {
    handlers.read(view);
    handlers.write(lift);
}

/// The first of so many days that end with today.
pub(super) fn first_day(cx: &RequestContext, days: Option<u32>) -> Result<Date> {
    let days = days.unwrap_or(30);
    if !(1..=MOST_DAYS).contains(&days) {
        return Err(Error::invalid("days", format!("must be from 1 to {MOST_DAYS}")));
    }
    let today = cx.settings.day_of(cx.now);
    Ok(today.checked_sub(i64::from(days - 1).days()).unwrap_or(Date::MIN))
}

fn view(cx: &mut RequestContext, op: ViewUsage) -> Result<UsageReply> {
    let from = first_day(cx, op.days)?;
    let (budget, day) = (&cx.settings.budget, cx.settings.day_of(cx.now));
    let mut lines = |by, limit| -> Result<Vec<UsageLine>> {
        Ok(cx.tx.spending(by, from, limit)?.into_iter().map(line).collect())
    };
    let by_day = lines(SpendingBy::Day, usize::MAX)?;
    let by_model = lines(SpendingBy::Model, MOST_LINES)?;
    let mut by_plan = lines(SpendingBy::Plan, MOST_LINES)?;
    for line in &mut by_plan {
        let spec = super::damage::unless_damaged(cx.tx.last_revision(&line.key.clone().into()))?;
        line.name = spec.flatten().map(|spec| spec.name);
    }
    let balance = cx.tx.balance(INSTANCE, day)?;
    let sum = |of: fn(&UsageLine) -> u64| by_day.iter().map(of).fold(0, u64::saturating_add);
    Ok(UsageReply {
        from,
        today: Today {
            day,
            spent_usd: balance.spent,
            limit_usd: budget.day_usd,
            lifted: balance.lifted,
        },
        credit: budget.is_prepaid().then(|| credit(cx.tx, budget, day)).transpose()?,
        total: UsageLine {
            key: "total".into(),
            name: None,
            calls: sum(|line| line.calls),
            input_tokens: sum(|line| line.input_tokens),
            output_tokens: sum(|line| line.output_tokens),
            cost_usd: by_day.iter().map(|line| line.cost_usd).sum(),
            presumed_usd: by_day.iter().map(|line| line.presumed_usd).sum(),
            unpriced_calls: sum(|line| line.unpriced_calls),
        },
        by_plan,
        by_model,
        by_day,
    })
}

fn lift(cx: &mut RequestContext, _: LiftDayLimit) -> Result<(UsageReply, Audit)> {
    if cx.settings.budget.day_usd.is_none() {
        return Err(Error::invalid("lift", "there is no day_usd under [budget] to lift"));
    }
    cx.tx.lift_day_limit(cx.settings.day_of(cx.now))?;
    Ok((view(cx, ViewUsage::default())?, Audit::new("lift_day_limit")))
}

fn line(spending: Spending) -> UsageLine {
    let Spending { key, calls, unpriced_calls, input_tokens, output_tokens, cost, presumed } =
        spending;
    UsageLine {
        key,
        name: None,
        calls,
        input_tokens,
        output_tokens,
        cost_usd: cost,
        presumed_usd: presumed,
        unpriced_calls,
    }
}

fn credit(tx: &mut Tx, budget: &Budget, today: Date) -> Result<CreditView> {
    let (credit, _) = tx.credit(budget, today)?;
    let soon = today.checked_add(30.days()).unwrap_or(Date::MAX);
    let expiring =
        credit.grants.iter().filter(|grant| grant.expires <= soon && grant.usd > Usd::ZERO);
    let allowance = budget.month_usd.filter(|usd| *usd > Usd::ZERO);
    Ok(CreditView {
        month_usd: budget.month_usd,
        month_used_usd: credit.month_used,
        month_used_share: allowance.map(|usd| credit.month_used.dollars() / usd.dollars()),
        extra_left_usd: credit.grants.iter().map(|grant| grant.usd).sum(),
        expiring: expiring
            .map(|grant| Expiring { usd: grant.usd, expires: grant.expires })
            .collect(),
    })
}
