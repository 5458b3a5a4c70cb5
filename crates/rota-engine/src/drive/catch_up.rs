//! Reads what a run's groups have said since its plan last ran.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use rota_core::notice::chat;
use rota_core::plan::ContextMode;
use rota_core::ports::{Channel, History, SendFault};
use rota_core::run::Reason;

use super::{Driver, Interruption};

/// The pauses between tries, in seconds, unless the service asks for longer ones.
const PAUSES: [u64; 3] = [1, 4, 15];

impl Driver {
    /// What follows the run's instructions. A run that cannot read its group fails, which leaves
    /// those messages to the next.
    pub(super) async fn catch_up(&self) -> Result<String, Interruption> {
        let chat_targets = &self.setup.settings.chat_targets;
        let has_chat = self.lease.spec.deliver.iter().any(|name| !chat_targets.of(name).is_empty());
        if !has_chat || self.run.trigger.message().is_some() {
            return Ok(String::new());
        }
        let (run, spec) = (self.run.clone(), self.lease.spec.clone());
        let read = self.engine.read_with_retries(&self.shutdown, move |tx| {
            let created = tx.plan(&run.plan_id)?.map(|plan| plan.created_at);
            let since = tx.last_success_start(&run)?.or(created);
            Ok((tx.chat_of(&spec, run.thread_id.as_ref())?, since))
        });
        let fail = |why: &str| {
            let error = format!("The group's messages could not be read: {why}.");
            Interruption::fails(Reason::ToolsUnavailable, error)
        };
        let (chat, since) = self.bounded(read).await?.map_err(|error| fail(&error.message))?;
        let mut text = String::new();
        if chat.message_context_mode != ContextMode::CatchUp {
            return Ok(text);
        }
        // Each run's time ends where the next one's begins, so no message is read twice or never.
        let until = self.run.started_at.unwrap_or(self.run.ready_at);
        for (name, target) in chat_targets.chosen(&self.lease.spec.deliver, chat.chat_id.as_deref())
        {
            if let Some(channel) = self.setup.channels.get(name).filter(|_| !target.is_private) {
                let history = history(&**channel, &target.id, since.unwrap_or(until)..until);
                let history = self.bounded(history).await?.map_err(|fault| fail(&fault.message))?;
                text = format!("{text}\n\n{}", chat::catch_up(&history));
            }
        }
        Ok(self.masked(text))
    }
}

async fn history(
    channel: &dyn Channel,
    chat_id: &str,
    during: Range<Timestamp>,
) -> Result<History, SendFault> {
    let lacking = || SendFault::lasting("the channel lacks a credential; see `rota status`");
    let (service, mut pauses) = (channel.chat().ok_or_else(lacking)?, PAUSES.into_iter());
    loop {
        match (service.history(chat_id, during.clone()).await, pauses.next()) {
            (Err(fault), Some(pause)) if fault.passes => {
                let asked = fault.retry_after.unwrap_or_default();
                tokio::time::sleep(asked.max(Duration::from_secs(pause))).await;
            }
            (outcome, _) => return outcome,
        }
    }
}
