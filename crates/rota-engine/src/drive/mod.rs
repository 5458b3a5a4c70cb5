//! Drives one run: asks the core for the next step, carries it out, and journals what happened.

mod agent;
mod builtin;
mod catch_up;
mod fetch_relay;
mod file_tools;
mod model;
mod own_writes;
mod prepare;
mod project_context;
mod remote;
mod run_folder;
mod shell;
mod start;
mod tool;
mod web_tools;
mod workspace;
mod worktree;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rota_core::access::hosts;
use rota_core::access::tool_set::ToolSet;
use rota_core::base::{Result, later};
use rota_core::define::ModelResolver;
use rota_core::lifecycle::{Action, Advance, Advanced, Claim, Lease, MemoryEdit};
use rota_core::plan::{Memory, ModelChoice, PlanSpec};
use rota_core::ports::AgentConversation;
use rota_core::run::journal::{Event, Purpose, State, Transcript};
use rota_core::run::payload::Payload;
use rota_core::run::project_context::ProjectContext;
use rota_core::run::step::{self, Deferral, Facts, Step};
use rota_core::run::{EndStatus, Reason, RunOutcome, RunRecord, StopRequest, Trigger, Wait};
use rota_core::settings::Project;
use rota_core::trigger::event;
use rota_store::{HeldTurns, Tx};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use self::workspace::Workspace;
use crate::commands::RunStep;
use crate::discovery::ToolDiscovery;
use crate::engine::{Shutdown, retry};
use crate::transcripts::Transcripts;
use crate::{Engine, Setup, commands, schema};

struct Driver {
    engine: Engine,
    lease: Lease,
    /// As it was when claimed.
    run: RunRecord,
    history: PlanHistory,
    state: State,
    /// The configuration that this step runs under, and the tools that it gives.
    setup: Arc<Setup>,
    discovery: Option<ToolDiscovery>,
    /// `setup` with the models that its providers list, if the run needs their sizes.
    listed: Option<Arc<Setup>>,
    workspace: Option<Workspace>,
    /// Whether the run may have read or left files on this node.
    has_used_workspace: bool,
    fetch_relay: Option<AbortOnDropHandle<()>>,
    project_context: Option<ProjectContext>,
    /// Whether this driver has made the run's folder ready for jobs.
    has_run_folder: bool,
    /// The URL that was fetched last and its text, so that its pages fit together.
    last_page: Option<(String, String)>,
    began: Instant,
    /// The calls that were put off since the last one that was made.
    deferred: Vec<(ModelChoice, Deferral)>,
    /// Whether a model has counted a turn's input with the tools of `discovery`.
    are_tools_counted: bool,
    has_input: bool,
    cancel: Option<StopRequest>,
    cancel_signal: CancellationToken,
    shutdown: Shutdown,
}

/// What a run knows of its plan's past.
struct PlanHistory {
    memory: Memory,
    last_success_at: Option<Timestamp>,
    /// The model that the run started with.
    model: Option<ModelChoice>,
    conversation: Option<AgentConversation>,
    payload: Option<Payload>,
    /// Whether other plans run after this one.
    has_dependents: bool,
    /// Those that its transcript began with, if it is a turn.
    earlier_turns: Option<HeldTurns>,
}

/// Why a step did not run to its end.
#[derive(Debug)]
enum Interruption {
    Cancelled,
    OutOfTime,
    ShuttingDown,
    /// A call was put off, so the next step is another.
    Deferred,
    /// The run cannot go on, and ends so.
    Ends(RunOutcome),
    /// The run is no longer this driver's.
    Over,
}

impl Interruption {
    fn fails(reason: Reason, error: impl Into<String>) -> Self {
        Self::Ends(RunOutcome::failed(reason, error))
    }
}

pub(crate) async fn drive(
    engine: Engine,
    claim: Claim,
    cancel: CancellationToken,
    shutdown: Shutdown,
) {
    let run = &claim.run;
    let span = tracing::info_span!("run", run_id = %run.id, plan_id = %run.plan_id);
    let (run, spec, reader) = (claim.run.clone(), claim.lease.spec.clone(), engine.clone());
    let load = move |tx: &mut Tx| load_history(tx, &run, &spec, &reader.transcripts);
    let loaded = engine.read_with_retries(&shutdown, load);
    let (state, history) = match loaded.await {
        Ok(loaded) => loaded,
        Err(error) => return give_up(&engine, &claim.lease, error, &shutdown).await,
    };
    let driver = Driver {
        setup: engine.setup(),
        engine,
        lease: claim.lease,
        cancel: claim.run.state.stop(),
        // A driver that crashed could not tell of its files.
        has_used_workspace: claim.run.epoch > 1 && claim.run.affinity.is_some(),
        run: claim.run,
        history,
        state,
        discovery: None,
        listed: None,
        workspace: None,
        fetch_relay: None,
        project_context: None,
        has_run_folder: false,
        last_page: None,
        began: Instant::now(),
        deferred: Vec::new(),
        are_tools_counted: false,
        has_input: false,
        cancel_signal: cancel,
        shutdown,
    };
    driver.run().instrument(span).await;
}

fn load_history(
    tx: &mut Tx,
    run: &RunRecord,
    spec: &PlanSpec,
    transcripts: &Transcripts,
) -> Result<(State, PlanHistory)> {
    let (thread, memory, payload, dependents, last_success_at) = tx.load(|tx| {
        let (thread, memory) = (tx.thread(&run.thread_id)?, tx.memory(&run.plan_id)?);
        Ok((
            thread,
            memory,
            tx.payload(run)?,
            tx.dependents(&run.plan_id)?,
            tx.last_success_at(&run.plan_id)?,
        ))
    })?;
    let (earlier, held) = match (thread.as_ref().filter(|it| it.conversation.is_none()), run.turn) {
        (Some(thread), Some(turn)) => {
            let (earlier, held) = tx.transcript(thread, turn, transcripts.take(&thread.id))?;
            (earlier, Some(held))
        }
        // A rehearsal takes no turn, and sees all that was said, also by a turn that goes on.
        (Some(thread), None) => (tx.transcript(thread, thread.turns, None)?.0, None),
        (None, _) => (Transcript::default(), None),
    };
    let own_model = spec.model().cloned().filter(|_| run.trigger.message().is_none());
    let history = PlanHistory {
        memory,
        payload,
        has_dependents: !dependents.is_empty(),
        last_success_at,
        conversation: thread.as_ref().and_then(|thread| thread.conversation.clone()),
        earlier_turns: held,
        model: own_model.or(thread.map(|thread| thread.model)),
    };
    let state =
        if run.events == 0 { State::continuing(earlier) } else { tx.state(run.seq, earlier)? };
    Ok((state, history))
}

/// A run that cannot be read or written must still not stay running for ever. After a shutdown it
/// is the next daemon's to recover.
async fn give_up(engine: &Engine, lease: &Lease, error: rota_api::Error, shutdown: &Shutdown) {
    if !shutdown.forced.is_cancelled() {
        let id = lease.run_id.clone();
        let fail = move |tx: &mut Tx, now| commands::fail_damaged_run(tx, &id, &error.message, now);
        let _ = engine.write_with_retries(shutdown, fail).await;
    }
}

impl Driver {
    async fn run(mut self) {
        tracing::info!(trigger = %self.run.trigger.kind(), resumed = self.state.len > 0, "run started");
        self.discard_jobs(self.state.open_job()).await;
        loop {
            let mut result = self.step().await;
            while let Err(interruption) = result {
                result = match interruption {
                    Interruption::Over => return self.keep_transcript(),
                    Interruption::Deferred => Ok(()),
                    // Any write brings back the request to cancel, with its reason.
                    Interruption::Cancelled => self.record(Vec::new()).await,
                    Interruption::OutOfTime => {
                        self.end(step::timed_out(&self.state, &self.lease.spec)).await
                    }
                    Interruption::Ends(outcome) => self.end(outcome).await,
                    Interruption::ShuttingDown => self.commit(Action::Release).await,
                };
            }
        }
    }

    fn keep_transcript(self) {
        let thread = self.run.thread_id.zip(self.history.earlier_turns);
        if let Some(((thread, held), transcript)) = thread.zip(self.state.transcript.into_start()) {
            self.engine.transcripts.keep(thread, transcript, held);
        }
    }

    async fn step(&mut self) -> Result<(), Interruption> {
        if let Some(cancel) = self.cancel {
            return Err(Interruption::Ends(step::cancelled(&self.state, cancel.reason)));
        }
        let setup = self.engine.setup();
        if !Arc::ptr_eq(&setup, &self.setup) {
            (self.setup, self.discovery, self.listed, self.workspace) = (setup, None, None, None);
        }
        match self.decide(step::next_step) {
            Step::Record(events) => self.record(events).await,
            Step::Wait(wait) => self.wait(wait).await,
            Step::End(outcome) => self.end(outcome).await,
            _ if self.shutdown.begun.is_cancelled() => Err(Interruption::ShuttingDown),
            Step::Shell(role) => self.run_shell(role).await,
            Step::Git(step) => self.git_step(step).await,
            Step::Connect => self.connect().await,
            Step::Brief => self.write_prompt().await,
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

    async fn wait(&mut self, mut wait: Wait) -> Result<(), Interruption> {
        wait.mask(&self.setup.settings.secrets);
        let reason = wait.cause.status().1;
        tracing::info!(%reason, until = %wait.until, "run waits");
        let is_repeat = self.state.faults.waited_for.contains(&reason);
        self.commit(Action::Wait { wait, is_repeat }).await
    }

    /// Asks the core, with all that its decisions depend on.
    fn decide<T>(&self, decision: impl FnOnce(Facts<'_>) -> T) -> T {
        let (spec, run) = (&*self.lease.spec, &self.run);
        let counted_from = if run.trigger == Trigger::Backfill { run.ready_at } else { run.due_at };
        let facts = Facts {
            state: &self.state,
            spec,
            settings: self.sized(),
            models: &self.models(),
            tool_set: self.tool_set(),
            hosts: &hosts::allowed(spec, &self.history.memory),
            deferred: &self.deferred,
            rehearsal: run.is_rehearsal(),
            must_run: event::must_run(&run.trigger, spec),
            is_message: run.trigger.message().is_some(),
            payload: self.history.payload.as_ref(),
            now: self.engine.now(),
            too_late_at: later(counted_from, spec.policy.max_late.get()),
            out_of_time: Instant::now() >= self.deadline(),
            fits: schema::fits,
        };
        decision(facts)
    }

    fn tool_set(&self) -> Option<&ToolSet> {
        self.discovery.as_ref().map(|discovery| &discovery.tool_set)
    }

    fn masked(&self, text: impl Into<String>) -> String {
        let mut text = text.into();
        self.setup.settings.secrets.mask(&mut text);
        text
    }

    /// The run's model and its fallbacks, less any that today's configuration does not allow.
    fn models(&self) -> Vec<ModelChoice> {
        let (spec, settings) = (&*self.lease.spec, &self.setup.settings);
        let Ok(project) = self.project() else { return Vec::new() };
        let resolver = ModelResolver { settings, project: &project };
        let own = self.history.model.clone().or_else(|| resolver.in_effect(spec).ok());
        let fallbacks =
            spec.policy.fallbacks.iter().filter_map(|name| resolver.fallback(name).ok());
        // A coding agent cannot take over a conversation that it does not have.
        let fallbacks = fallbacks.filter(|model| self.setup.models.contains_key(&model.provider));
        let mut models = Vec::new();
        for model in own.into_iter().chain(fallbacks) {
            let is_allowed =
                project.allows(&model.provider) && settings.providers.contains_key(&model.provider);
            if is_allowed && !models.contains(&model) {
                models.push(model);
            }
        }
        models
    }

    fn project(&self) -> Result<Project, Interruption> {
        let name = &self.lease.spec.project;
        let (settings, policy) = (&self.setup.settings, &self.lease.spec.policy);
        let project = settings.project(name).filter(|project| project.enabled);
        project.map(|project| settings.with_own(project, policy)).ok_or_else(|| {
            let error =
                format!("The project {name} is disabled or gone. Restore it in config.toml.");
            Interruption::fails(Reason::Configuration, error)
        })
    }

    async fn end(&mut self, outcome: RunOutcome) -> Result<(), Interruption> {
        if self.state.open_job().is_some() {
            self.discard_jobs(None).await;
        }
        let is_a_server_away = self.discovery.as_ref().is_some_and(|it| !it.away.is_empty());
        let outcome = step::unless_server_was_away(outcome, is_a_server_away);
        let (mut outcome, files, next) = self.take_results(outcome).await;
        self.workspace = None;
        self.leave_worktree().await?;
        // This end fires the plans that follow it, and a file may declare those.
        if self.history.has_dependents {
            self.shutdown.forced.run_until_cancelled(self.engine.check_files()).await;
        }
        outcome.output = outcome.output.map(|text| self.masked(text));
        outcome.error = outcome.error.map(|text| self.masked(text));
        let (status, reason) = (outcome.status, outcome.reason.map(Reason::as_str));
        let can_go_on = self.state.rounds < self.lease.spec.policy.max_rounds;
        let action = Action::End {
            unless_input: status == EndStatus::Succeeded && can_go_on,
            memory: MemoryEdit::after_success(&self.state, &self.history.memory),
            warnings: self.state.warnings.clone(),
            outcome,
            files,
            next,
        };
        self.commit(action).await.inspect_err(|_| tracing::info!(%status, reason, "run ended"))
    }

    async fn record(&mut self, events: Vec<Event>) -> Result<(), Interruption> {
        self.commit(Action::Record(events)).await?;
        self.lease.pass.take_if(|service| service.is_a_server());
        Ok(())
    }

    /// Journals what is about to be done. The effect may follow only if this returns `Ok`.
    async fn intend(&mut self, intent: Event) -> Result<(), Interruption> {
        let seen = self.state.len;
        self.commit(Action::Intend(intent)).await?;
        if self.state.len > seen { Ok(()) } else { Err(Interruption::Cancelled) }
    }

    async fn commit(&mut self, action: Action) -> Result<(), Interruption> {
        let (lease, executed) = (self.lease.clone(), self.run.executed + self.began.elapsed());
        let workspace = if action.gives_up_the_run() { self.workspace_files().await } else { None };
        let advance = Advance { lease, seen: self.state.len, executed, action, workspace };
        let (engine, step) = (&self.engine, RunStep { advance, setup: self.setup.clone() });
        match retry(&self.shutdown.forced, || engine.step_writer.write(step.clone())).await {
            Ok(Advanced::Going { entries, has_input, stop }) => {
                entries.into_iter().for_each(|entry| self.state.apply(entry));
                (self.has_input, self.cancel) = (has_input, stop);
                Ok(())
            }
            Ok(Advanced::Deferred(model, why)) => {
                self.deferred.push((model, why));
                Err(Interruption::Deferred)
            }
            Ok(Advanced::Over) => Err(Interruption::Over),
            Err(error) => {
                give_up(&self.engine, &self.lease, error, &self.shutdown).await;
                Err(Interruption::Over)
            }
        }
    }

    /// The run's one deadline. It is on the runtime's timer, which stands still during sleep.
    fn deadline(&self) -> Instant {
        let left: Duration = self.lease.spec.policy.timeout.get().saturating_sub(self.run.executed);
        self.began + left
    }

    /// Awaits `work` unless the run is cancelled, runs out of time or must give way first.
    async fn bounded<T>(&self, work: impl Future<Output = T>) -> Result<T, Interruption> {
        tokio::select! {
            biased;
            () = self.cancel_signal.cancelled() => Err(Interruption::Cancelled),
            () = tokio::time::sleep_until(self.deadline()) => Err(Interruption::OutOfTime),
            () = self.shutdown.forced.cancelled() => Err(Interruption::ShuttingDown),
            done = work => Ok(done),
        }
    }
}
