//! What comes before an agent run's calls: finding out its tools, and briefing it.

use rota_core::briefing::Briefing;
use rota_core::conversation::ToolCall;
use rota_core::journal::{Event, MissingServer};
use rota_core::offer::ToolRights;
use rota_core::plan::named_server;
use rota_core::run::{Ending, Reason};
use rota_core::step::{self, Step};

use super::{Driver, Halt};
use crate::offering::{Offering, SERVER_PATIENCE};

impl Driver {
    pub(super) async fn connect(&mut self) -> Result<(), Halt> {
        self.project()?;
        if self.agent_kind().is_some() {
            self.offering = Some(Offering { offer: self.agent_offer(), ..Offering::default() });
            return Ok(());
        }
        self.learn_sizes().await?;
        let spec = &self.lease.spec;
        let approved = &self.recalled.memory.approved_tools;
        let rights = ToolRights::of(spec, &self.setup.catalog, approved);
        let tools = &*self.engine.ports.tools;
        let gather = Offering::gather(tools, &self.setup.catalog, rights, SERVER_PATIENCE);
        let offering = self.bounded(gather).await?;
        self.are_tools_counted = false;
        let is_needed = |server: &str| {
            let is_called = |call: &ToolCall| named_server(&call.tool) == Some(server);
            spec.tools.required().any(|it| it == server) || self.state.batch.iter().any(is_called)
        };
        let away = offering.away.iter().find(|away| is_needed(&away.server));
        if let Some(MissingServer { server, error }) = away {
            self.await_server(server, error).await?;
        }
        match &offering.lacking {
            // Later on, the model is told of each call that can no longer be made.
            Some(error) if self.state.system.is_none() => {
                let ending = Ending::failed(Reason::ToolsUnavailable, error);
                Err(Halt::Ends(Ending { is_outage: away.is_some(), ..ending }))
            }
            _ => {
                self.offering = Some(offering);
                Ok(())
            }
        }
    }

    pub(super) async fn brief(&mut self) -> Result<(), Halt> {
        let Some(Offering { offer, missing, .. }) = &self.offering else { return Ok(()) };
        let spec = &self.lease.spec;
        let briefed = Event::Briefed {
            system: self.briefing().system_prompt(offer, missing),
            tools: offer.specs().iter().map(|tool| tool.name.clone()).collect(),
            missing_servers: missing.clone(),
            deliver: spec.deliver.clone(),
        };
        let text = self.row.input.clone();
        let sizes = self.models().first().map(|model| self.sized().sizes(model));
        let text =
            text.unwrap_or_else(|| step::agent_opening(&spec.instructions, &self.state, sizes));
        let text = self.recalled.payload.iter().fold(text, |text, event| event.for_agent(&text));
        let text = text + &self.catch_up().await?;
        self.record(vec![briefed, Event::Input { text, steered_by: None }]).await
    }

    pub(super) fn briefing(&self) -> Briefing<'_> {
        Briefing {
            spec: &self.lease.spec,
            run: &self.row.run,
            memory: &self.recalled.memory,
            last_success_at: self.recalled.last_success_at,
            now: self.engine.now(),
        }
    }

    /// Leaves the run to wait for a server that is away. It returns `Ok` only if the run may not.
    pub(super) async fn await_server(&mut self, server: &str, error: &str) -> Result<(), Halt> {
        match self.decide(|state, facts| step::await_server(server, error, state, facts)) {
            Some(Step::Wait(wait)) => self.wait(wait).await.and(Err(Halt::Cancelled)),
            Some(Step::End(ending)) => Err(Halt::Ends(ending)),
            _ => Ok(()),
        }
    }
}
