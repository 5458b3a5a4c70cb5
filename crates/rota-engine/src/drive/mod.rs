//! Drives one run: asks the core for the next step, carries it out, and journals what happened.

mod agent;
mod builtin;
mod catch_up;
mod model;
mod prepare;
mod shell;
mod tool;
mod workspace;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rota_core::catalog::Project;
use rota_core::coding::AgentConversation;
use rota_core::define::Chooser;
use rota_core::error::Result;
use rota_core::event::Payload;
use rota_core::firing::later;
use rota_core::journal::{Event, Purpose, State, Transcript};
use rota_core::plan::{Memory, ModelChoice, PlanSpec};
use rota_core::run::{Ending, Reason, Status, Trigger, Wait};
use rota_core::step::{self, Deferral, Facts, Step};
use rota_store::{Action, Advance, Advanced, Cancel, Claim, Lease, RunRow, Tx};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::workspace::Workspace;
use crate::engine::Shutdown;
use crate::offering::Offering;
use crate::{Engine, Setup, schema};

struct Driver {
    engine: Engine,
    lease: Lease,
    /// As it was when claimed.
    row: RunRow,
    recalled: Recalled,
    state: State,
    /// The configuration that this step runs under, and the tools that it gives.
    setup: Arc<Setup>,
    offering: Option<Offering>,
    /// `setup` with the models that its providers list, if the run needs their sizes.
    listed: Option<Arc<Setup>>,
    workspace: Option<Workspace>,
    began: Instant,
    /// The calls that were put off since the last one that was made.
    deferred: Vec<(ModelChoice, Deferral)>,
    /// Whether a model has counted a turn's input with the tools of `offering`.
    are_tools_counted: bool,
    has_input: bool,
    cancel: Option<Cancel>,
    cancel_signal: CancellationToken,
    shutdown: Shutdown,
}

/// What a run knows of its plan's past.
struct Recalled {
    memory: Memory,
    last_success_at: Option<Timestamp>,
    /// The model that the run started with.
    model: Option<ModelChoice>,
    conversation: Option<AgentConversation>,
    payload: Option<Payload>,
    /// Whether other plans run after this one.
    is_leader: bool,
}

/// Why a step did not run to its end.
#[derive(Debug)]
enum Halt {
    Cancelled,
    OutOfTime,
    ShuttingDown,
    /// A call was put off, so the next step is another.
    Deferred,
    /// The run cannot go on, and ends so.
    Ends(Ending),
    /// The run is no longer this driver's.
    Over,
}

pub(crate) async fn drive(
    engine: Engine,
    claim: Claim,
    cancel: CancellationToken,
    shutdown: Shutdown,
) {
    let run = &claim.row.run;
    let span = tracing::info_span!("run", run_id = %run.run_id, plan_id = %run.plan_id);
    let load = || {
        let (row, spec) = (claim.row.clone(), claim.lease.spec.clone());
        engine.store.read(move |tx| recall(tx, &row, &spec))
    };
    let (state, recalled) = match Engine::insist(&shutdown.forced, load).await {
        Ok(loaded) => loaded,
        Err(error) => return give_up(&engine, &claim.lease, error, &shutdown).await,
    };
    let driver = Driver {
        setup: engine.setup(),
        engine,
        lease: claim.lease,
        cancel: claim.row.cancel,
        row: claim.row,
        recalled,
        state,
        offering: None,
        listed: None,
        workspace: None,
        began: Instant::now(),
        deferred: Vec::new(),
        are_tools_counted: false,
        has_input: false,
        cancel_signal: cancel,
        shutdown,
    };
    driver.run().instrument(span).await;
}

fn recall(tx: &mut Tx<'_>, row: &RunRow, spec: &PlanSpec) -> Result<(State, Recalled)> {
    let thread = row.run.thread_id.as_ref().map(|id| tx.thread(id)).transpose()?.flatten();
    let earlier = match &thread {
        // A rehearsal takes no turn, and sees all that was said.
        Some(thread) if thread.conversation.is_none() => {
            tx.transcript(thread, row.turn.unwrap_or(thread.turns))?
        }
        _ => Transcript::default(),
    };
    let own_model = spec.model.clone().filter(|_| row.input.is_none());
    let recalled = Recalled {
        memory: tx.memory(&row.run.plan_id)?,
        payload: tx.payload(&row.run)?,
        is_leader: !tx.followers(&row.run.plan_id)?.is_empty(),
        last_success_at: tx.plan(&row.run.plan_id)?.and_then(|plan| plan.last_success_at),
        conversation: thread.as_ref().and_then(|thread| thread.conversation.clone()),
        model: own_model.or(thread.map(|thread| thread.model)),
    };
    Ok((tx.state(row.seq, earlier)?, recalled))
}

/// A run that cannot be read or written must still not stay running for ever. After a shutdown it
/// is the next daemon's to recover.
async fn give_up(engine: &Engine, lease: &Lease, error: rota_api::Error, shutdown: &Shutdown) {
    if !shutdown.forced.is_cancelled() {
        let write_off = || {
            let (id, error) = (lease.run_id.clone(), error.message.clone());
            engine.write(move |tx, now| tx.write_off(&id, &error, now))
        };
        let _ = Engine::insist(&shutdown.forced, write_off).await;
    }
}

impl Driver {
    async fn run(mut self) {
        tracing::info!(trigger = %self.row.run.trigger, resumed = self.state.len > 0, "run started");
        loop {
            let mut outcome = self.step().await;
            while let Err(halt) = outcome {
                outcome = match halt {
                    Halt::Over => return,
                    Halt::Deferred => Ok(()),
                    // Any write brings back the request to cancel, with its reason.
                    Halt::Cancelled => self.record(Vec::new()).await,
                    Halt::OutOfTime => {
                        self.end(step::timed_out(&self.state, &self.lease.spec)).await
                    }
                    Halt::Ends(ending) => self.end(ending).await,
                    Halt::ShuttingDown => self.commit(Action::Release).await,
                };
            }
        }
    }

    async fn step(&mut self) -> Result<(), Halt> {
        if let Some(cancel) = self.cancel {
            return Err(Halt::Ends(step::cancelled(&self.state, cancel.reason)));
        }
        let setup = self.engine.setup();
        if !Arc::ptr_eq(&setup, &self.setup) {
            (self.setup, self.offering, self.listed, self.workspace) = (setup, None, None, None);
        }
        match self.decide(step::next_step) {
            Step::Record(events) => self.record(events).await,
            Step::Wait(wait) => self.wait(wait).await,
            Step::End(ending) => self.end(ending).await,
            _ if self.shutdown.begun.is_cancelled() => Err(Halt::ShuttingDown),
            Step::Shell(role) => self.run_shell(role).await,
            Step::Connect => self.connect().await,
            Step::Brief => self.brief().await,
            Step::CallModel(model, purpose) => {
                if self.has_input && purpose == Purpose::Turn {
                    self.commit(Action::TakeInput).await?;
                }
                self.call_model(model, purpose).await
            }
            Step::CallTool(call, answers) => self.call_tool(call, answers).await,
            Step::AgentTurn(model) => self.agent_turn(model).await,
        }
    }

    async fn wait(&mut self, mut wait: Wait) -> Result<(), Halt> {
        self.setup.catalog.secrets.mask_wait(&mut wait);
        tracing::info!(reason = %wait.cause.status().1, until = %wait.until, "run waits");
        self.commit(Action::Wait(wait)).await
    }

    /// Asks the core, with all that its decisions depend on.
    fn decide<T>(&self, decision: impl FnOnce(&State, Facts<'_>) -> T) -> T {
        let (spec, run) = (&*self.lease.spec, &self.row.run);
        let counted_from =
            if run.trigger == Trigger::Backfill { self.row.ready_at } else { run.due_at };
        decision(
            &self.state,
            Facts {
                spec,
                catalog: self.sized(),
                models: &self.models(),
                offer: self.offering.as_ref().map(|offering| &offering.offer),
                deferred: &self.deferred,
                rehearsal: run.rehearsal,
                is_message: self.row.input.is_some(),
                payload: self.recalled.payload.as_ref(),
                now: self.engine.now(),
                too_late_at: later(counted_from, spec.policy.max_late.get()),
                out_of_time: Instant::now() >= self.deadline(),
                fits: schema::fits,
            },
        )
    }

    /// The run's model and its fallbacks, less any that today's configuration does not allow.
    fn models(&self) -> Vec<ModelChoice> {
        let (spec, catalog) = (&*self.lease.spec, &self.setup.catalog);
        let Ok(project) = self.project() else { return Vec::new() };
        let chooser = Chooser { catalog, project: &project };
        let own = self.recalled.model.clone().or_else(|| chooser.in_effect(spec).ok());
        let fallbacks = spec.policy.fallbacks.iter().filter_map(|name| chooser.fallback(name).ok());
        // A coding agent cannot take over a conversation that it does not have.
        let fallbacks = fallbacks.filter(|model| self.setup.models.contains_key(&model.provider));
        let mut models = Vec::new();
        for model in own.into_iter().chain(fallbacks) {
            let is_allowed = project.allows(&model.provider);
            if is_allowed
                && catalog.providers.contains_key(&model.provider)
                && !models.contains(&model)
            {
                models.push(model);
            }
        }
        models
    }

    fn project(&self) -> Result<Project, Halt> {
        let name = &self.lease.spec.project;
        self.setup.catalog.project(name).filter(|project| project.enabled).ok_or_else(|| {
            let error =
                format!("The project {name} is disabled or gone. Restore it in config.toml.");
            Halt::Ends(Ending::failed(Reason::Configuration, error))
        })
    }

    async fn end(&mut self, ending: Ending) -> Result<(), Halt> {
        let is_a_server_away = self.offering.as_ref().is_some_and(|it| !it.away.is_empty());
        let mut ending = step::excused(ending, is_a_server_away);
        self.leave_workspace().await?;
        // This end fires the plans that follow it, and a file may declare those.
        if self.recalled.is_leader {
            self.shutdown.forced.run_until_cancelled(self.engine.check_files()).await;
        }
        for text in ending.output.iter_mut().chain(&mut ending.error) {
            self.setup.catalog.secrets.mask(text);
        }
        let (status, reason) = (ending.status, ending.reason.map(Reason::as_str));
        let can_go_on = self.state.rounds < self.lease.spec.policy.max_rounds;
        let action = Action::End {
            unless_input: status == Status::Succeeded && can_go_on,
            precheck_state: self.state.prechecked.as_ref().and_then(|(_, state)| state.clone()),
            ending,
        };
        self.commit(action).await.inspect_err(|_| tracing::info!(%status, reason, "run ended"))
    }

    async fn record(&mut self, events: Vec<Event>) -> Result<(), Halt> {
        self.commit(Action::Record(events)).await?;
        self.lease.pass.take_if(|service| service.is_a_server());
        Ok(())
    }

    /// Journals what is about to be done. The effect may follow only if this returns `Ok`.
    async fn intend(&mut self, intent: Event) -> Result<(), Halt> {
        let seen = self.state.len;
        self.commit(Action::Intend(intent)).await?;
        if self.state.len > seen { Ok(()) } else { Err(Halt::Cancelled) }
    }

    async fn commit(&mut self, action: Action) -> Result<(), Halt> {
        let (lease, executed) = (self.lease.clone(), self.row.executed + self.began.elapsed());
        let advance = Advance { lease, seen: self.state.len, executed, action };
        let attempt = || {
            let (advance, setup) = (advance.clone(), self.setup.clone());
            self.engine.write(move |tx, now| tx.advance(advance, &setup.catalog, now))
        };
        match Engine::insist(&self.shutdown.forced, attempt).await {
            Ok(Advanced::Going { entries, has_input, cancel }) => {
                entries.into_iter().for_each(|entry| self.state.apply(entry));
                (self.has_input, self.cancel) = (has_input, cancel);
                Ok(())
            }
            Ok(Advanced::Deferred(model, why)) => {
                self.deferred.push((model, why));
                Err(Halt::Deferred)
            }
            Ok(Advanced::Over) => Err(Halt::Over),
            Err(error) => {
                give_up(&self.engine, &self.lease, error, &self.shutdown).await;
                Err(Halt::Over)
            }
        }
    }

    /// The run's one deadline. It is on the runtime's timer, which stands still during sleep.
    fn deadline(&self) -> Instant {
        let left: Duration = self.lease.spec.policy.timeout.get().saturating_sub(self.row.executed);
        self.began + left
    }

    /// Awaits `work` unless the run is cancelled, runs out of time or must give way first.
    async fn bounded<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        tokio::select! {
            biased;
            () = self.cancel_signal.cancelled() => Err(Halt::Cancelled),
            () = tokio::time::sleep_until(self.deadline()) => Err(Halt::OutOfTime),
            () = self.shutdown.forced.cancelled() => Err(Halt::ShuttingDown),
            done = work => Ok(done),
        }
    }
}
