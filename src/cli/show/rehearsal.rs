//! What a rehearsal comes to: all that a real run would have done besides.

use rota_api::ops::PlanView;
use rota_core::conversation::ToolCall;
use rota_core::plan::DeliverOn;
use rota_core::run::Run;
use rota_core::run::journal::{Entry, Event};

use super::{Text, bold, labelled, lines, plain, plan, run};

/// The calls that got a result, and no refusal, without being made.
pub fn held_back(journal: &[Entry]) -> Vec<ToolCall> {
    let (mut unmade, mut held_back) = (Vec::new(), Vec::new());
    for entry in journal {
        match &entry.event {
            Event::ModelReplied { reply, .. } => unmade.extend(&reply.calls),
            Event::ToolCalled { call_id, .. } => unmade.retain(|call| call.id != *call_id),
            Event::ToolReturned { call_id, output } => {
                let answered = unmade.extract_if(.., |call| call.id == *call_id);
                held_back.extend(answered.filter(|_| !output.is_error).cloned());
            }
            _ => {}
        }
    }
    held_back
}

pub fn summary(run: &Run, plan: &PlanView, held_back: &[ToolCall]) -> Text {
    let cost = run.usage.cost_usd.map(|usd| usd.to_string());
    let mut text = bold("Nothing was changed, delivered or remembered.");
    text.line(labelled([
        ("Model", plan::model(&run.served_by)),
        ("Not made", lines(held_back.iter().map(run::call))),
        ("Not verified", plain(plan.policy.verify.as_deref().unwrap_or_default().trim())),
        ("Would tell", plain(destinations(plan))),
        ("Cost", plain(cost.as_deref().unwrap_or("unknown, since the model has no price"))),
    ]));
    text
}

fn destinations(plan: &PlanView) -> String {
    let channels = plan.deliver.join(", ");
    match plan.policy.deliver_on {
        DeliverOn::Always if !channels.is_empty() => format!("inbox, {channels}"),
        DeliverOn::Failure if !channels.is_empty() => format!("inbox; {channels} only on failure"),
        _ => "inbox".into(),
    }
}
