//! The one message that shows how a run is getting on.

use crate::notice::notice_body::RunLink;
use crate::notice::plain::escaped;
use crate::plan::{Chat, DeliverOn, PlanSpec, RunAs};
use crate::run::journal::{AgentEvent, Event};
use crate::run::{Reason, Run, Status, TriggerKind};

/// What a run is doing. It names no argument and no output, which a chat has no need to see.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    #[default]
    Working,
    Thinking,
    Calling(String),
}

impl From<Event> for Activity {
    /// From the last event of the run's journal.
    fn from(event: Event) -> Self {
        match event {
            Event::ModelCalled { .. } => Self::Thinking,
            Event::ToolCalled { tool, .. } => Self::Calling(tool),
            Event::Agent(AgentEvent::Called { call }) => Self::Calling(call.tool),
            _ => Self::Working,
        }
    }
}

/// What a run's card should be now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Card {
    /// Markdown.
    pub text: String,
    /// If not, the text is sent only to carry a mention.
    pub is_shown: bool,
    /// Whether it carries the reaction that marks it as busy.
    pub is_marked: bool,
    /// The run ended with nothing to say, so the card should go if it can.
    pub is_needless: bool,
    /// The run was asked for and has ended, which its owner should hear in some message.
    pub owes_mention: bool,
}

impl Card {
    /// Whether a plan's runs get one. A reaction needs a message too.
    pub fn is_wanted(spec: &PlanSpec, chat: &Chat) -> bool {
        is_shown(chat) && has_progress(spec)
    }

    /// Whether a run is watched to its end: for its card, or for the mention that it may owe then.
    pub fn is_followed(run: &Run, spec: &PlanSpec, chat: &Chat) -> bool {
        (is_shown(chat) || ends_with_mention(run, chat)) && has_progress(spec)
    }

    pub fn of(run: &Run, activity: &Activity, chat: &Chat, link: &RunLink) -> Self {
        let is_needless = run.status == Status::Skipped || run.reason == Some(Reason::NothingNew);
        let state = match (run.status, activity) {
            _ if is_needless => "nothing new".into(),
            (Status::Running, Activity::Working) => "working".into(),
            (Status::Running, Activity::Thinking) => "thinking".into(),
            (Status::Running, Activity::Calling(tool)) => format!("calling {}", escaped(tool)),
            (Status::Queued, _) => "about to go on".into(),
            (Status::Succeeded, _) => "done".into(),
            (status, _) => status.to_string(),
        };
        let is_only_a_mark = chat.reaction_pulse_enabled && !chat.progress_card_enabled;
        let state = if is_only_a_mark { String::new() } else { format!(": {state}") };
        Self {
            text: format!("**{}**{state}\n{}", escaped(run.plan_name.trim()), link.to_markdown()),
            is_shown: is_shown(chat),
            is_marked: chat.reaction_pulse_enabled && run.status == Status::Running,
            is_needless,
            owes_mention: ends_with_mention(run, chat) && run.status.is_finished() && !is_needless,
        }
    }
}

fn is_shown(chat: &Chat) -> bool {
    chat.progress_card_enabled || chat.reaction_pulse_enabled
}

fn has_progress(spec: &PlanSpec) -> bool {
    spec.run_as() != RunAs::Notify && spec.policy.deliver_on == DeliverOn::Always
}

fn ends_with_mention(run: &Run, chat: &Chat) -> bool {
    chat.completion_mention_enabled && run.trigger == TriggerKind::Manual
}
