//! What a run's driver writes: events, a wait, or the end.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rota_core::error::Result;
use rota_core::gate::Service;
use rota_core::id::RunId;
use rota_core::journal::{AgentEvent, Entry, Event};
use rota_core::notice::{Notice, NoticeKind};
use rota_core::plan::{ModelChoice, PlanSpec};
use rota_core::ports::{AgentFaultKind, ModelFaultKind};
use rota_core::rights::may_steer;
use rota_core::run::{Disposition, Reason, RunOutcome, Status, Wait};
use rota_core::settings::Settings;
use rota_core::step::Deferral;
use rota_core::workspace::kept_worktree_notice;

use super::claim::is_too_late;
use super::spend::{Charge, Refusal};
use super::wait::served_by;
use crate::{Cancel, RunRow, Tx, params};

/// A driver's right to write to a run.
#[derive(Clone, Debug)]
pub struct Lease {
    pub run_id: RunId,
    pub epoch: u32,
    pub spec: Arc<PlanSpec>,
    /// The service whose gate let the run through when it was claimed, until that is used.
    pub pass: Option<Service>,
}

#[derive(Clone, Debug)]
pub enum Action {
    Record(Vec<Event>),
    /// Records what the driver is about to do, unless the run is cancelled, or a budget or a gate
    /// forbids it.
    Intend(Event),
    /// Releases the reservation of a call that was given up before any output.
    ReleaseReservation,
    /// Adds the input that is queued for the run's thread.
    TakeInput,
    Wait(Wait),
    /// Waits for a person, and keeps the run.
    WaitInTurn(Wait),
    End {
        outcome: RunOutcome,
        /// Whether queued input keeps the run going instead.
        unless_input: bool,
        precheck_state: Option<String>,
    },
    /// Gives the run back to the queue.
    Release,
}

#[derive(Clone, Debug)]
pub struct Advance {
    pub lease: Lease,
    /// How many events the driver has seen. If more are stored, this action was applied already.
    pub seen: u32,
    pub executed: Duration,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Advanced {
    /// The events that were added.
    Going { entries: Vec<Entry>, has_input: bool, cancel: Option<Cancel> },
    /// The call to this model was put off, and nothing was added.
    Deferred(ModelChoice, Deferral),
    /// The run is no longer this driver's.
    Over,
}

impl Tx<'_> {
    pub fn advance(
        &mut self,
        step: Advance,
        settings: &Settings,
        now: Timestamp,
    ) -> Result<Advanced> {
        let Advance { lease: Lease { run_id, epoch, spec, pass }, seen, executed, action } = step;
        let is_held = |row: &RunRow| row.epoch == epoch && row.has_a_driver();
        let Some(mut row) = self.run(&run_id)?.filter(is_held) else { return Ok(Advanced::Over) };
        row.executed = executed;
        let was_running = row.run.status == Status::Running;
        let entries = match action {
            _ if row.events > seen => self.events(row.seq, seen, usize::MAX)?,
            Action::Intend(_)
            | Action::TakeInput
            | Action::Wait(_)
            | Action::WaitInTurn(_)
            | Action::Release
                if row.cancel.is_some() =>
            {
                Vec::new()
            }
            Action::Record(events) => {
                // Had the server still been away, the run would have waited instead.
                if let Some(server) = pass.filter(|it| it.is_a_server() && !events.is_empty()) {
                    self.with_gate(&server, now, |gate| gate.note_success(&server))?;
                }
                let record = |event| self.record(&mut row, &spec, event, settings, now);
                events.into_iter().map(record).collect::<Result<_>>()?
            }
            Action::Intend(event) => {
                match self.reserve(&mut row, (&spec, pass), &event, settings, now)? {
                    Some(Refusal::Ends(outcome)) => {
                        return self.finish(row, &spec, outcome, now).map(|_| Advanced::Over);
                    }
                    Some(Refusal::Defers(model, why)) => return Ok(Advanced::Deferred(model, why)),
                    None => {}
                }
                if let Event::Agent(AgentEvent::Started { open_command, .. }) = &event {
                    self.set_open_command(&mut row, open_command)?;
                }
                vec![self.append(&mut row, event, now)?]
            }
            Action::ReleaseReservation => {
                self.settle(&mut row, Charge::Nothing, now)?;
                Vec::new()
            }
            Action::TakeInput => self.take_input(&mut row, &spec, now)?,
            Action::Wait(wait) => return self.wait(row, &spec, wait, now).map(|()| Advanced::Over),
            Action::WaitInTurn(wait) => {
                self.wait(row, &spec, wait, now)?;
                let Some(waiting) = self.run(&run_id)? else { return Ok(Advanced::Over) };
                row = RunRow { wake_at: None, ..waiting };
                self.events(row.seq, seen, usize::MAX)?
            }
            Action::End { outcome, unless_input, precheck_state } => {
                let may_go_on = unless_input && row.cancel.is_none();
                let input =
                    if may_go_on { self.take_input(&mut row, &spec, now)? } else { Vec::new() };
                if input.is_empty() {
                    let is_kept = outcome.status == Status::Succeeded && row.is_plans_own();
                    if let Some(state) = precheck_state.filter(|_| is_kept) {
                        self.change_memory(&row.run.plan_id, |memory| {
                            memory.precheck_state = state
                        })?;
                    }
                    return self.finish(row, &spec, outcome, now).map(|_| Advanced::Over);
                }
                input
            }
            Action::Release => return self.requeue(&mut row, now).map(|()| Advanced::Over),
        };
        if was_running && row.run.status == Status::Running {
            self.put_progress(&row)?;
        } else {
            self.put_run(&mut row)?;
        }
        let has_input = !self.queued_input(&row, now)?.is_empty();
        Ok(Advanced::Going { entries, has_input, cancel: row.cancel })
    }

    /// Appends an event, with what it changes outside the journal.
    fn record(
        &mut self,
        row: &mut RunRow,
        spec: &PlanSpec,
        mut event: Event,
        settings: &Settings,
        now: Timestamp,
    ) -> Result<Entry> {
        self.inform_gate(row, &mut event, now)?;
        match &event {
            Event::ModelReplied { tokens, cost_usd, reply, .. } => {
                if row.reservation.as_ref().is_some_and(|reservation| reservation.compacts)
                    && !reply.text.trim().is_empty()
                {
                    self.submit(
                        "UPDATE threads SET first_turn = $2 WHERE active_run_id = $3 AND thread_id = $1",
                        params![row.run.thread_id, row.turn, row.run.run_id],
                    )?;
                }
                let charge = match tokens {
                    Some(tokens) => Charge::Counted(*tokens, *cost_usd),
                    None => Charge::Presumed,
                };
                let reservation = self.settle(row, charge, now)?;
                self.warn_of_caps(row, spec, reservation, settings, now)?;
            }
            Event::ModelFailed { kind: ModelFaultKind::Interrupted, .. } => {
                self.settle(row, Charge::Presumed, now)?;
            }
            Event::ModelFailed { .. } => {
                self.settle(row, Charge::Nothing, now)?;
            }
            Event::Notified { message } if !row.run.rehearsal => {
                let notice = Notice::news(NoticeKind::RunMessage, spec, message.clone());
                self.add_run_notice(notice, row.clone(), now)?;
            }
            Event::WorktreeKept { path } => {
                self.tell_inbox_of_run(kept_worktree_notice(path), row, now)?;
            }
            Event::Agent(event) => self.note_turn(row, spec, event, settings, now)?,
            Event::Decided { .. } if row.waits_in_a_turn() => row.go_on_in_its_turn(),
            Event::Remembered { notes } if !row.run.rehearsal => {
                self.change_memory(&row.run.plan_id, |memory| memory.notes.clone_from(notes))?;
            }
            _ => {}
        }
        self.append(row, event, now)
    }

    /// Tells a provider's gate how a call went.
    fn inform_gate(&mut self, row: &RunRow, event: &mut Event, now: Timestamp) -> Result<()> {
        let Some(model) = served_by(row) else { return Ok(()) };
        match event {
            Event::ModelReplied { .. } => self.with_gate(&model, now, |it| it.note_success(&model)),
            Event::ModelFailed { kind, message, retry_after_secs, is_isolated } => {
                let fault = (*kind, retry_after_secs.map(Duration::from_secs));
                self.with_gate(&model, now, |gate| {
                    *is_isolated = gate.note_fault((&model, &row.run.run_id), fault, message, now);
                })
            }
            Event::Agent(AgentEvent::Ended { fault: Some(fault), .. })
                if fault.kind == AgentFaultKind::Outage =>
            {
                let (caller, kind) = ((&model, &row.run.run_id), (ModelFaultKind::Busy, None));
                self.with_gate(&model, now, |it| {
                    _ = it.note_fault(caller, kind, &fault.message, now)
                })
            }
            Event::Agent(AgentEvent::Said { .. } | AgentEvent::Called { .. }) => {
                self.with_gate(&model, now, |it| it.note_success(&model))
            }
            _ => Ok(()),
        }
    }

    /// A run that is queued to steer is itself the stored input, so none can be stranded: what no
    /// turn takes starts a turn of its own.
    pub(super) fn queued_input(&mut self, row: &RunRow, now: Timestamp) -> Result<Vec<RunRow>> {
        if row.turn.is_none() {
            return Ok(Vec::new());
        }
        self.runs_where(
            "thread_id = $1 AND thread_id IS NOT NULL AND finished_at IS NULL AND steers = 1
               AND started_at IS NULL AND ready_at <= $2 ORDER BY seq LIMIT 20",
            params![row.run.thread_id, now],
        )
    }

    fn take_input(
        &mut self,
        row: &mut RunRow,
        spec: &PlanSpec,
        now: Timestamp,
    ) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for mut input in self.queued_input(row, now)? {
            let its_spec = self.spec_to_run(&mut input)?;
            if is_too_late(&input, &its_spec, now) {
                input.run.missed_count = 1;
                self.finish(input, &its_spec, RunOutcome::skipped(Reason::Missed), now)?;
                continue;
            }
            if self.awaits_its_plan(&input, &its_spec)? {
                continue;
            }
            // Only the owner speaks by hand, and may steer anything.
            if input.input.is_none() && !may_steer(&its_spec, spec) {
                continue;
            }
            let text = match self.payload(&input.run)? {
                Some(payload) => payload.for_agent(&its_spec.instructions),
                None => input.input.clone().unwrap_or_else(|| its_spec.instructions.clone()),
            };
            let steered_by = Some(input.run.run_id.clone());
            entries.push(self.append(row, Event::Input { text, steered_by }, now)?);
            input.run.started_at = Some(now);
            input.run.disposition = Some(Disposition::Steered);
            input.run.served_by = row.run.served_by.clone();
            self.set_open_command(&mut input, &row.run.open_command)?;
            self.finish(input, &its_spec, RunOutcome::plain(Status::Succeeded), now)?;
        }
        Ok(entries)
    }

    /// Puts a run that has started back in the queue. A model call that was open is charged in full.
    pub(super) fn requeue(&mut self, row: &mut RunRow, now: Timestamp) -> Result<()> {
        self.settle(row, Charge::Presumed, now)?;
        (row.run.status, row.run.reason, row.wait) = (Status::Queued, None, None);
        row.wake_at = Some(row.ready_at.min(now));
        self.put_run(row)
    }
}
