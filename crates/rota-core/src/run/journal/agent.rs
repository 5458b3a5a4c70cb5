//! A coding agent's turns in the journal. rota sees them from outside, so each turn is one effect.

use serde::{Deserialize, Serialize};

use super::reply::does_no_work;
use super::{State, Unusable};
use crate::conversation::builtin::Finish;
use crate::conversation::{ToolCall, ToolOutput, markup};
use crate::plan::ModelChoice;
use crate::ports::{AgentConversation, AgentFault, AgentFaultKind, TurnUsage};
use crate::run::{EndStatus, Reason, RunOutcome, coding};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum AgentEvent {
    /// The conversation could not be opened, so nothing was done.
    Unopened {
        fault: AgentFault,
    },
    /// The intent to give the agent all input so far.
    Started {
        #[serde(flatten)]
        model: ModelChoice,
        open_command: Option<String>,
    },
    /// The agent has something in a new conversation, which can be resumed from now on.
    Conversed {
        conversation: AgentConversation,
        /// The id of the conversation that was to be continued, if the agent no longer had it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replaces: Option<String>,
    },
    Said {
        text: String,
    },
    Called {
        call: ToolCall,
    },
    Returned {
        output: ToolOutput,
    },
    /// It called `rota__finish`, which counts if the turn then ends well.
    Finished {
        finish: Finish,
    },
    /// The input was left for the person who has the conversation open.
    HandedOver,
    Ended {
        used: TurnUsage,
        fault: Option<AgentFault>,
    },
}

impl AgentEvent {
    /// A word for it and its text, for a log. The text is empty where there is nothing to show.
    pub fn describe(&self) -> (&'static str, String) {
        match self {
            Self::Unopened { fault } | Self::Ended { fault: Some(fault), .. } => {
                ("error", fault.message.clone())
            }
            Self::Started { model, .. } => ("asking", model.to_string()),
            Self::Said { text } => ("agent", text.trim().into()),
            Self::Called { call } => ("calling", format!("{} {}", call.tool, call.arguments)),
            Self::Returned { output } => {
                let word = if output.is_error { "error" } else { "result" };
                (word, output.to_text().trim_end().into())
            }
            Self::HandedOver => ("queued", HANDED_OVER.into()),
            Self::Conversed { conversation, replaces: Some(gone) } => {
                ("notified", coding::replacement_notice(&conversation.provider, gone))
            }
            Self::Conversed { .. } | Self::Finished { .. } | Self::Ended { .. } => {
                ("agent", String::new())
            }
        }
    }
}

const HANDED_OVER: &str = "The conversation is open in a terminal, so the input was queued there.";

/// Where a run stands with its coding agent.
#[derive(Clone, Debug, Default)]
pub struct AgentTurn {
    /// A turn has begun and not ended.
    pub is_open: bool,
    /// How many of the run's inputs earlier turns were given.
    pub inputs_given: usize,
    /// The agent has made a call for the input that it has yet to finish with.
    pub has_begun_work: bool,
    /// Why the conversation could not be opened or go on, until something has been done about it.
    pub unopened: Option<AgentFault>,
    /// What the agent reported, and how many inputs it knew of then.
    finish: Option<(Finish, usize)>,
}

impl AgentTurn {
    /// Whether a new conversation could take the run on. One that knew nothing of the run's earlier
    /// turns might repeat what they did.
    pub fn may_start_afresh(&self) -> bool {
        self.inputs_given == 0 && !self.has_begun_work
    }
}

impl State {
    pub(super) fn agent_did(&mut self, event: AgentEvent) {
        if let AgentEvent::Said { .. } | AgentEvent::Called { .. } | AgentEvent::Returned { .. } =
            event
        {
            self.result_bytes += event.describe().1.len() as u64;
        }
        match event {
            AgentEvent::Unopened { fault } => {
                self.turn.unopened = Some(fault);
                (self.failures, self.idle_resumes) = (self.failures + 1, 0);
            }
            AgentEvent::Started { .. } => {
                self.turn.is_open = true;
                self.rounds += 1;
                self.last_text.clear();
            }
            AgentEvent::Said { text } => {
                (self.last_text, self.report) = (markup::without_reasoning(&text), None);
            }
            AgentEvent::Called { call } => {
                self.tool_calls += 1;
                self.turn.has_begun_work = true;
                self.report.take_if(|_| !does_no_work(&call));
            }
            AgentEvent::Conversed { .. } | AgentEvent::Returned { .. } => {}
            AgentEvent::Finished { finish } => self.turn.finish = Some((finish, self.inputs.len())),
            AgentEvent::HandedOver => self.close_turn(RunOutcome::succeeded(HANDED_OVER.into())),
            // The agent said how its turn ended, and its conversation holds all that it did.
            AgentEvent::Ended { fault: Some(fault), .. }
                if matches!(fault.kind, AgentFaultKind::Outage | AgentFaultKind::Quota) =>
            {
                (self.turn.is_open, self.turn.unopened) = (false, Some(fault));
                (self.wait, self.idle_resumes) = (None, 0);
                if !self.turn.has_begun_work {
                    self.rounds = self.rounds.saturating_sub(1);
                }
            }
            AgentEvent::Ended { fault, .. } => {
                let outcome = self.outcome_of_turn(fault);
                self.close_turn(outcome);
            }
        }
    }

    fn outcome_of_turn(&mut self, fault: Option<AgentFault>) -> RunOutcome {
        // A report from before the last input does not answer it.
        let finish = self.turn.finish.take().filter(|(_, known)| *known == self.inputs.len());
        match (fault, finish) {
            (Some(fault), _) if fault.kind == AgentFaultKind::Lost => {
                self.turn_cut_off(&fault.message)
            }
            (Some(fault), _) => coding::failure(&fault).with_output(self.last_text.clone()),
            (None, Some((finish, _))) => self.outcome_of(finish),
            (None, None) if self.last_text.trim().is_empty() => match self.result_with("") {
                Some(report) => RunOutcome::succeeded(report),
                None => RunOutcome::failed(
                    Reason::EmptyReply,
                    "The agent said nothing. Ask for a report in the instructions.",
                ),
            },
            (None, None) if markup::has_call(&self.last_text) => Unusable::CallAsText.outcome(),
            (None, None) => RunOutcome::succeeded(self.last_text.clone()),
        }
    }

    /// How a run ends when nobody knows how far its turn got.
    pub fn turn_cut_off(&self, how: &str) -> RunOutcome {
        let error =
            format!("{how} The agent may have done part of the work, so it is not asked again.");
        RunOutcome::explained(EndStatus::Uncertain, Reason::Interrupted, error)
            .with_output(self.last_text.clone())
    }

    fn close_turn(&mut self, outcome: RunOutcome) {
        self.turn = AgentTurn { inputs_given: self.inputs.len(), ..AgentTurn::default() };
        (self.outcome, self.wait) = (Some(outcome), None);
    }
}
