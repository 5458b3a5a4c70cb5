//! What is left of a monthly allowance and of grants.

use jiff::civil::Date;

use super::Budget;
use crate::base::Usd;

/// What is left of prepaid credit on one day.
#[derive(Clone, Debug, PartialEq)]
pub struct Credit {
    /// The part of this month's spending that the allowance covered.
    pub month_used: Usd,
    /// Each grant that is valid that day, the first to expire first.
    pub grants: Vec<GrantLeft>,
    /// The allowance and those grants, whole.
    pub total: Usd,
    pub left: Usd,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GrantLeft {
    pub usd: Usd,
    pub expires: Date,
}

/// The first day whose spending bears on the credit of `today`.
pub fn credit_start(budget: &Budget, today: Date) -> Date {
    budget.grants.iter().map(|grant| grant.starts).fold(today, Date::min).first_of_month()
}

/// Draws each day's spending, in order, from its month's allowance and then from the grant that
/// expires first.
pub fn credit(budget: &Budget, spending: &[(Date, Usd)], today: Date) -> Credit {
    let allowance = budget.month_usd.unwrap_or(Usd::ZERO);
    let mut grants: Vec<_> = budget.grants.iter().map(|grant| (grant, grant.usd)).collect();
    grants.sort_by_key(|(grant, _)| grant.expires);
    let (mut month, mut month_used) = (Date::MIN, Usd::ZERO);
    let so_far = spending.iter().copied().filter(|(day, _)| *day <= today);
    for (day, spent) in so_far.chain([(today, Usd::ZERO)]) {
        if day.first_of_month() != month {
            (month, month_used) = (day.first_of_month(), Usd::ZERO);
        }
        let covered = spent.min(allowance - month_used);
        month_used = month_used + covered;
        let mut owed = spent - covered;
        for (_, left) in grants.iter_mut().filter(|(g, _)| (g.starts..=g.expires).contains(&day)) {
            let drawn = owed.min(*left);
            (*left, owed) = (*left - drawn, owed - drawn);
        }
    }
    grants.retain(|(grant, _)| (grant.starts..=grant.expires).contains(&today));
    Credit {
        month_used,
        total: allowance + grants.iter().map(|(grant, _)| grant.usd).sum(),
        left: allowance - month_used + grants.iter().map(|(_, left)| *left).sum(),
        grants: grants.iter().map(|&(it, usd)| GrantLeft { usd, expires: it.expires }).collect(),
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;
    use crate::budget::Grant;

    fn usd(dollars: u32) -> Usd {
        Usd::from_dollars(dollars.into()).unwrap()
    }

    #[test]
    fn spending_takes_the_allowance_and_then_the_grant_that_expires_first() {
        let grant =
            |dollars, expires| Grant { usd: usd(dollars), starts: date(2027, 1, 1), expires };
        let budget = Budget {
            month_usd: Some(usd(10)),
            grants: vec![grant(20, date(2027, 6, 30)), grant(5, date(2027, 2, 10))],
            ..Budget::default()
        };
        let spending = [(date(2027, 1, 5), usd(13)), (date(2027, 2, 1), usd(4))];
        for (today, month_used, left) in [
            (date(2027, 1, 4), 0, 35),
            (date(2027, 1, 31), 10, 22),
            (date(2027, 2, 10), 4, 28),
            (date(2027, 2, 11), 4, 26),
            (date(2027, 7, 1), 0, 10),
        ] {
            let credit = credit(&budget, &spending, today);
            assert_eq!((credit.month_used, credit.left), (usd(month_used), usd(left)), "{today}");
        }
    }
}
