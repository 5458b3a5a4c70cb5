//! Reserves money before a model call, and settles it afterwards.

use jiff::Timestamp;
use rota_core::budget::{self, Alarm, Cap, Purse};
use rota_core::catalog::{Catalog, day_in};
use rota_core::conversation::Tokens;
use rota_core::error::Result;
use rota_core::journal::{AgentEvent, Event, Purpose};
use rota_core::money::Usd;
use rota_core::notice::{Notice, NoticeKind};
use rota_core::plan::PlanSpec;
use rota_core::run::{Ending, Reason, Status};

use crate::meter::Metered;
use crate::{Hold, INSTANCE, RunRow, Tx, params};

impl Tx<'_> {
    /// Holds what the model call that `intent` announces could cost. If a cap forbids that, returns
    /// how the run ends instead.
    pub(super) fn reserve(
        &mut self,
        row: &mut RunRow,
        spec: &PlanSpec,
        intent: &Event,
        catalog: &Catalog,
        now: Timestamp,
    ) -> Result<Option<Ending>> {
        let (purpose, model, reserved_usd) = match intent {
            Event::ModelCalled { purpose, model, reserved_usd } => {
                (Some(purpose), model, *reserved_usd)
            }
            // Nobody knows what a coding agent's turn could cost, so nothing is held for it.
            Event::Agent(AgentEvent::Started { model, .. }) => (None, model, None),
            _ => return Ok(None),
        };
        let mut plan_days = Vec::new();
        for id in spec.ancestors.iter().chain([&row.run.plan_id]) {
            let zone = self.last_revision(id)?.map_or_else(|| spec.zone(), |spec| spec.zone());
            plan_days.push((id.clone(), day_in(&zone, now)));
        }
        let hold = Hold {
            usd: reserved_usd,
            model: model.to_string(),
            day: catalog.day_of(now),
            plan_days,
            compacts: purpose == Some(&Purpose::Compact),
        };
        let caps = self.caps(row, spec, &hold, catalog)?;
        let amount = match hold.usd {
            None if !caps.is_empty() && !catalog.knows_cost(model) => {
                return Ok(Some(Ending::failed(Reason::Budget, budget::no_price(&model.provider))));
            }
            amount => amount.unwrap_or_default(),
        };
        let refusal = |cap: &Cap| match purpose {
            Some(_) => (!cap.admits(amount)).then(|| cap.refusal(amount)),
            None => cap.refusal_of_a_turn(),
        };
        if let Some((cap, refusal)) = caps.iter().find_map(|cap| Some((cap, refusal(cap)?))) {
            self.raise(cap, Alarm::Reached, (row, spec), refusal.clone(), now)?;
            // Tomorrow's budget lets a skipped plan run again; a run's own cap never would.
            let is_untouched = row.run.usage == Default::default() && cap.purse != Purse::Run;
            let status = if is_untouched { Status::Skipped } else { Status::Failed };
            return Ok(Some(Ending::explained(status, Reason::Budget, refusal)));
        }
        self.post(&hold, Usd::ZERO, amount)?;
        row.run.served_by = Some(model.clone()).into();
        row.hold = Some(hold);
        Ok(None)
    }

    /// Releases the run's hold, and charges what its call used, if the provider served it at all.
    pub(super) fn settle(
        &mut self,
        row: &mut RunRow,
        used: Option<(Tokens, Option<Usd>)>,
    ) -> Result<Option<Hold>> {
        let Some(hold) = row.hold.take() else { return Ok(None) };
        let cost = used.and_then(|(_, cost)| cost).unwrap_or_default();
        self.post(&hold, cost, Usd::ZERO - hold.usd.unwrap_or_default())?;
        if let Some((tokens, cost)) = used {
            self.add_spending((&row.run.plan_id, &hold), tokens, cost)?;
            self.meter(Metered::Spent {
                model: hold.model.clone(),
                tokens,
                cost: cost.unwrap_or_default(),
            });
            let usage = &mut row.run.usage;
            usage.input_tokens = usage.input_tokens.saturating_add(tokens.input);
            usage.cached_tokens = usage.cached_tokens.saturating_add(tokens.cached);
            usage.output_tokens = usage.output_tokens.saturating_add(tokens.output);
            usage.cost_usd = usage.cost_usd.zip(cost).map(|(so_far, cost)| so_far + cost);
        }
        Ok(Some(hold))
    }

    /// A call whose reply never came may have been billed in full.
    pub(super) fn charge_hold(&mut self, row: &mut RunRow) -> Result<()> {
        let held = row.hold.as_ref().map(|hold| (Tokens::default(), hold.usd));
        self.settle(row, held).map(drop)
    }

    pub(super) fn warn_of_caps(
        &mut self,
        row: &RunRow,
        spec: &PlanSpec,
        settled: Option<Hold>,
        catalog: &Catalog,
        now: Timestamp,
    ) -> Result<()> {
        let Some(hold) = settled else { return Ok(()) };
        for cap in self.caps(row, spec, &hold, catalog)?.iter().filter(|cap| cap.is_near()) {
            let alarm = if cap.spent >= cap.limit { Alarm::Reached } else { Alarm::Near };
            self.raise(cap, alarm, (row, spec), cap.warning(), now)?;
        }
        Ok(())
    }

    /// Every cap that a hold counts against. Daily ones are read afresh, so lowering one takes
    /// effect on runs that are under way.
    fn caps(
        &mut self,
        row: &RunRow,
        spec: &PlanSpec,
        hold: &Hold,
        catalog: &Catalog,
    ) -> Result<Vec<Cap>> {
        let mut caps = Vec::new();
        if let Some(limit) = spec.policy.run_usd {
            let spent = row.run.usage.cost_usd.unwrap_or_default();
            caps.push(Cap { purse: Purse::Run, limit, spent, reserved: Usd::ZERO });
        }
        let mut daily = Vec::new();
        for (id, day) in &hold.plan_days {
            let limit = self.last_revision(id)?.and_then(|spec| spec.policy.day_usd);
            daily.push((Purse::PlanDay(id.clone(), *day), id.as_str(), *day, limit));
        }
        daily.push((Purse::InstanceDay(hold.day), INSTANCE, hold.day, catalog.budget.day_usd));
        for (purse, account, day, limit) in daily {
            let Some(limit) = limit else { continue };
            let balance = self.balance(account, day)?;
            if !balance.lifted {
                caps.push(Cap { purse, limit, spent: balance.spent, reserved: balance.reserved });
            }
        }
        if catalog.budget.is_prepaid() {
            let (credit, reserved) = self.credit(&catalog.budget, hold.day)?;
            let (limit, spent) = (credit.total, credit.total - credit.left);
            caps.push(Cap { purse: Purse::Credit(hold.day), limit, spent, reserved });
        }
        Ok(caps)
    }

    /// Tells of an alarm, once for each cap, period and limit.
    fn raise(
        &mut self,
        cap: &Cap,
        alarm: Alarm,
        (row, spec): (&RunRow, &PlanSpec),
        text: String,
        now: Timestamp,
    ) -> Result<()> {
        let period = match &cap.purse {
            _ if row.run.rehearsal => return Ok(()),
            // The run's own failure says it.
            Purse::Run => return Ok(()),
            Purse::PlanDay(plan, day) => format!("{plan} {day}"),
            Purse::InstanceDay(day) => format!("{INSTANCE} {day}"),
            Purse::Credit(day) => format!("credit {}", day.first_of_month()),
        };
        let is_first = self.execute(
            "INSERT INTO budget_alarms (cap, alarm, at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            params![format!("{period} {}", cap.limit.nanos()), alarm, now],
        )?;
        if is_first == 0 {
            return Ok(());
        }
        let notice = Notice::alert(NoticeKind::BudgetWarning, spec, text);
        self.tell_of_plan(notice, (&row.run.plan_id, &spec.name), now)
    }
}
