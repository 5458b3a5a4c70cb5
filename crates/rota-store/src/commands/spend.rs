//! Reserves money before a model call, and settles it afterwards.

use jiff::Timestamp;
use rota_core::budget::{self, A_TURN, BudgetScope, Cap, CapWarning, Headroom};
use rota_core::conversation::Tokens;
use rota_core::error::Result;
use rota_core::event;
use rota_core::gate::Service;
use rota_core::journal::{AgentEvent, Event, Purpose};
use rota_core::money::Usd;
use rota_core::notice::{Notice, NoticeKind};
use rota_core::plan::{ModelChoice, PlanSpec};
use rota_core::run::{Reason, RunOutcome, Status};
use rota_core::settings::{Settings, day_in};
use rota_core::step::Deferral;

use crate::meter::Metered;
use crate::{INSTANCE, Reservation, RunRow, Tx, params};

/// How many waiting runs a released reservation wakes. More than one, since it may have been large.
const WOKEN_BY_A_RELEASE: usize = 2;

/// Why a model call is not made.
pub(super) enum Refusal {
    Ends(RunOutcome),
    Defers(ModelChoice, Deferral),
}

/// What a call is charged when its reservation is released.
#[derive(Clone, Copy)]
pub(super) enum Charge {
    /// No output had begun.
    Nothing,
    /// By the provider's count. The cost is `None` if the model has no price.
    Counted(Tokens, Option<Usd>),
    /// The whole reservation, since the call may have been billed and no count came.
    Presumed,
}

impl Tx<'_> {
    /// Holds what the model call that `intent` announces could cost, unless a cap or the provider's
    /// gate forbids the call. `pass` is a service whose gate the run is through already.
    pub(super) fn reserve(
        &mut self,
        row: &mut RunRow,
        (spec, pass): (&PlanSpec, Option<Service>),
        intent: &Event,
        settings: &Settings,
        now: Timestamp,
    ) -> Result<Option<Refusal>> {
        let (purpose, model, usd) = match intent {
            Event::ModelCalled { purpose, model, reserved_usd } => {
                (Some(purpose), model, *reserved_usd)
            }
            // Nobody knows what a coding agent's turn could cost, so nothing is held for it.
            Event::Agent(AgentEvent::Started { model, .. }) => (None, model, None),
            _ => return Ok(None),
        };
        let (compacts, days) =
            (purpose == Some(&Purpose::Compact), self.days(row, spec, settings, now)?);
        let mut reservation = Reservation { usd, model: model.to_string(), compacts, ..days };
        let caps = self.caps(row, spec, &reservation, settings)?;
        reservation.is_capped = caps.iter().any(|cap| cap.scope != BudgetScope::Run);
        if usd.is_none() && !caps.is_empty() && !settings.knows_cost(model) {
            let outcome = RunOutcome::failed(Reason::Budget, budget::no_price(&model.provider));
            return Ok(Some(Refusal::Ends(outcome)));
        }
        let needs_usd = if purpose.is_some() { usd.unwrap_or_default() } else { A_TURN };
        if let Some((room, cap)) = budget::tightest(&caps, needs_usd) {
            let error = cap.refusal(needs_usd);
            if room != Headroom::Reserved {
                self.raise(cap, CapWarning::Reached, (row, spec), error.clone(), now)?;
            }
            if room.is_worth_waiting(event::must_run(row.run.trigger, spec)) {
                return Ok(Some(Refusal::Defers(
                    model.clone(),
                    Deferral::Budget { needs_usd, error },
                )));
            }
            // Tomorrow's budget lets a skipped plan run again; a run's own cap never would. An
            // event has no tomorrow, so its loss is a failure.
            let is_untouched = row.run.usage == Default::default() && cap.scope != BudgetScope::Run;
            let is_a_skip = is_untouched && !event::must_run(row.run.trigger, spec);
            let status = if is_a_skip { Status::Skipped } else { Status::Failed };
            return Ok(Some(Refusal::Ends(RunOutcome::explained(status, Reason::Budget, error))));
        }
        let (service, caller) =
            (Service::from(model), (&row.run.run_id, spec.policy.retries.is_none()));
        if purpose.is_some()
            && pass.as_ref() != Some(&service)
            && let Err(closed) =
                self.with_gate(&service, now, |it| it.enter(&service, caller, now))?
        {
            return Ok(Some(Refusal::Defers(model.clone(), Deferral::Gate(closed))));
        }
        self.post(&reservation, Usd::ZERO, usd.unwrap_or_default())?;
        row.run.served_by = Some(model.clone()).into();
        row.reservation = Some(reservation);
        Ok(None)
    }

    /// What still keeps a run that waits for `amount` from going on, if anything.
    pub(super) fn room_to_wait_for(
        &mut self,
        row: &RunRow,
        spec: &PlanSpec,
        amount: Usd,
        settings: &Settings,
        now: Timestamp,
    ) -> Result<Option<Headroom>> {
        let days = self.days(row, spec, settings, now)?;
        let caps = self.caps(row, spec, &days, settings)?;
        let room = budget::tightest(&caps, amount).map(|(room, _)| room);
        Ok(room.filter(|room| room.is_worth_waiting(event::must_run(row.run.trigger, spec))))
    }

    /// An empty hold on the accounts that the run's next call draws on.
    fn days(
        &mut self,
        row: &RunRow,
        spec: &PlanSpec,
        settings: &Settings,
        now: Timestamp,
    ) -> Result<Reservation> {
        let mut plan_days = Vec::new();
        for id in spec.ancestors.iter().chain([&row.run.plan_id]) {
            let zone = self.last_revision(id)?.map_or_else(|| spec.zone(), |spec| spec.zone());
            plan_days.push((id.clone(), day_in(&zone, now)));
        }
        Ok(Reservation { day: settings.day_of(now), plan_days, ..Reservation::default() })
    }

    /// Releases the run's hold, and charges its call.
    pub(super) fn settle(
        &mut self,
        row: &mut RunRow,
        charge: Charge,
        now: Timestamp,
    ) -> Result<Option<Reservation>> {
        let Some(reservation) = row.reservation.take() else { return Ok(None) };
        let held = reservation.usd.unwrap_or_default();
        if reservation.is_capped {
            self.wake_held(Reason::Budget, WOKEN_BY_A_RELEASE, now)?;
        }
        let (tokens, cost, presumed) = match charge {
            Charge::Nothing => {
                return self
                    .post(&reservation, Usd::ZERO, Usd::ZERO - held)
                    .map(|()| Some(reservation));
            }
            Charge::Counted(tokens, cost) => (tokens, cost, Usd::ZERO),
            Charge::Presumed => (Tokens::default(), reservation.usd, held),
        };
        self.post(&reservation, cost.unwrap_or_default(), Usd::ZERO - held)?;
        self.add_spending((&row.run.plan_id, &reservation), tokens, (cost, presumed))?;
        let model = reservation.model.clone();
        self.meter(Metered::Spent { model, tokens, cost: cost.unwrap_or_default() });
        let usage = &mut row.run.usage;
        usage.input_tokens = usage.input_tokens.saturating_add(tokens.input);
        usage.cached_tokens = usage.cached_tokens.saturating_add(tokens.cached);
        usage.output_tokens = usage.output_tokens.saturating_add(tokens.output);
        usage.cost_usd = usage.cost_usd.zip(cost).map(|(so_far, cost)| so_far + cost);
        usage.presumed_usd = usage.presumed_usd + presumed;
        Ok(Some(reservation))
    }

    pub(super) fn warn_of_caps(
        &mut self,
        row: &RunRow,
        spec: &PlanSpec,
        settled: Option<Reservation>,
        settings: &Settings,
        now: Timestamp,
    ) -> Result<()> {
        let Some(reservation) = settled else { return Ok(()) };
        for cap in self.caps(row, spec, &reservation, settings)?.iter().filter(|cap| cap.is_near())
        {
            let alarm = if cap.spent >= cap.limit { CapWarning::Reached } else { CapWarning::Near };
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
        reservation: &Reservation,
        settings: &Settings,
    ) -> Result<Vec<Cap>> {
        let mut caps = Vec::new();
        if let Some(limit) = spec.policy.run_usd {
            let spent = row.run.usage.cost_usd.unwrap_or_default();
            caps.push(Cap { scope: BudgetScope::Run, limit, spent, reserved: Usd::ZERO });
        }
        let mut daily = Vec::new();
        for (id, day) in &reservation.plan_days {
            let limit = self.last_revision(id)?.and_then(|spec| spec.policy.day_usd);
            daily.push((BudgetScope::PlanDay(id.clone(), *day), id.as_str(), *day, limit));
        }
        daily.push((
            BudgetScope::InstanceDay(reservation.day),
            INSTANCE,
            reservation.day,
            settings.budget.day_usd,
        ));
        for (scope, account, day, limit) in daily {
            let Some(limit) = limit else { continue };
            let balance = self.balance(account, day)?;
            if !balance.lifted {
                caps.push(Cap { scope, limit, spent: balance.spent, reserved: balance.reserved });
            }
        }
        if settings.budget.is_prepaid() {
            let (credit, reserved) = self.credit(&settings.budget, reservation.day)?;
            let (limit, spent) = (credit.total, credit.total - credit.left);
            caps.push(Cap { scope: BudgetScope::Credit(reservation.day), limit, spent, reserved });
        }
        Ok(caps)
    }

    /// Tells of an alarm, once for each cap, period, limit and channel.
    fn raise(
        &mut self,
        cap: &Cap,
        alarm: CapWarning,
        (row, spec): (&RunRow, &PlanSpec),
        text: String,
        now: Timestamp,
    ) -> Result<()> {
        let period = match &cap.scope {
            _ if row.run.rehearsal => return Ok(()),
            // The run's own failure says it.
            BudgetScope::Run => return Ok(()),
            BudgetScope::PlanDay(plan, day) => format!("{plan} {day}"),
            BudgetScope::InstanceDay(day) => format!("{INSTANCE} {day}"),
            BudgetScope::Credit(day) => format!("credit {}", day.first_of_month()),
        };
        let key = format!("{period} {}", cap.limit.nanos());
        let is_first = self.is_new_alarm(&key, alarm, now)?;
        let mut notice = Notice::alert(NoticeKind::BudgetWarning, spec, text);
        // Plans that share a cap need not share a channel, and each loses its runs to it.
        for channel in std::mem::take(&mut notice.channels) {
            let chat = spec.chat.chat_id.as_deref().unwrap_or_default();
            if self.is_new_alarm(&format!("{key} {channel} {chat}"), alarm, now)? {
                notice.channels.push(channel);
            }
        }
        if !is_first && notice.channels.is_empty() {
            return Ok(());
        }
        self.add_plan_notice(notice, (&row.run.plan_id, &spec.name), now)
    }

    fn is_new_alarm(&mut self, key: &str, alarm: CapWarning, now: Timestamp) -> Result<bool> {
        let sql =
            "INSERT INTO budget_alarms (cap, alarm, at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        Ok(self.execute(sql, params![key, alarm, now])? > 0)
    }
}
