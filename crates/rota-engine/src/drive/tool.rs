//! One tool call: its intent, the call, and then its result or the loss of it.

use rota_core::builtin::Builtin;
use rota_core::conversation::{ToolCall, ToolOutput};
use rota_core::journal::{Event, needs_bytes, result_bytes};
use rota_core::offer::{Route, Terms};
use rota_core::ports::{Answers, CallOutcome, ServerCall, ToolFault};
use rota_core::step::{self, returned};

use super::{Driver, Halt};
use crate::schema;

impl Driver {
    pub(super) async fn call_tool(
        &mut self,
        call: ToolCall,
        answers: Option<Answers>,
    ) -> Result<(), Halt> {
        let offered = self.offering.as_ref().and_then(|offering| offering.offer.find(&call.tool));
        let Some(terms) = offered.map(|(_, terms)| terms.clone()) else {
            let output =
                ToolOutput::error("The tool is no longer on offer, so its call was dropped.");
            return self.record(vec![returned(&call, output)]).await;
        };
        let repeatable = terms.is_repeatable(&call);
        let (call_id, tool) = (call.id.clone(), call.tool.clone());
        self.intend(Event::ToolCalled { call_id, tool, repeatable }).await?;
        let mut events = Vec::new();
        let outcome = match &terms.route {
            Route::Builtin(builtin) => {
                let called = self.call_builtin(*builtin, (&call, &terms), &mut events).await;
                called.map(|output| output.map(CallOutcome::Done))
            }
            Route::Server { server, tool } => {
                let (arguments, answers) = (&call.arguments, answers.as_ref());
                let request = ServerCall { server, tool, arguments, answers };
                self.bounded(self.engine.ports.tools.call(request)).await
            }
        };
        let outcome = match outcome {
            Err(Halt::OutOfTime) if !repeatable => {
                Err(ToolFault::Lost("the run's time ran out".into()))
            }
            outcome => outcome?,
        };
        // A further leg belongs to a call that the server has open, and cannot be sent afresh.
        if let (Err(fault), Route::Server { server, .. }, None) = (&outcome, &terms.route, &answers)
            && step::may_send_again(fault, repeatable, &self.state)
        {
            let mut error = fault.to_string();
            self.setup.catalog.secrets.mask(&mut error);
            self.await_server(server, &error).await?;
        }
        events.extend(match outcome {
            Ok(CallOutcome::Done(output)) => self.results(&call, &terms, output)?,
            Ok(CallOutcome::Needs(mut needs)) => {
                self.make_room_for(needs_bytes(&needs))?;
                self.setup.catalog.secrets.mask_needs(&mut needs);
                vec![Event::ToolNeeds { needs }]
            }
            // The model must not hear of this as an error, since it would call again.
            Err(ToolFault::Lost(mut error) | ToolFault::Dropped(mut error)) if !repeatable => {
                self.setup.catalog.secrets.mask(&mut error);
                vec![Event::ToolLost { error }]
            }
            Err(fault) => {
                let output = ToolOutput::error(format!("The call got no result: {fault}"));
                self.results(&call, &terms, output)?
            }
        });
        self.record(events).await
    }

    fn make_room_for(&self, bytes: u64) -> Result<(), Halt> {
        let limit = self.lease.spec.policy.max_result_bytes;
        if self.state.result_bytes + bytes > limit.into() {
            return Err(Halt::Ends(step::over_limit("max_result_bytes", limit)));
        }
        Ok(())
    }

    /// The events that give a call its result, once that has been checked.
    fn results(
        &self,
        call: &ToolCall,
        terms: &Terms,
        mut output: ToolOutput,
    ) -> Result<Vec<Event>, Halt> {
        if terms.route != Route::Builtin(Builtin::Finish) {
            self.make_room_for(result_bytes(&output))?;
        }
        let misfit = match (&terms.output_schema, &output.structured) {
            _ if output.is_error => None,
            (Some(schema), Some(value)) => schema::fits(schema, value).err(),
            (Some(_), None) => Some("it has no structured content".into()),
            (None, _) => None,
        };
        self.setup.catalog.secrets.mask_output(&mut output);
        let Some(misfit) = misfit else { return Ok(vec![returned(call, output)]) };
        let invalid = ToolOutput::error(format!(
            "The call was made, so do not make it again, but its result breaks the tool's own \
             output schema and cannot be trusted: {misfit}"
        ));
        let unmade = ToolOutput::error("Not run, because an earlier call's result was invalid.");
        let rest = self.state.batch.iter().skip(1).map(|later| returned(later, unmade.clone()));
        Ok(std::iter::once(returned(call, invalid)).chain(rest).collect())
    }
}
